"""What to watch for, and how patiently."""

from dataclasses import dataclass, field

from hangdog.sidecar.profiles import Profile

_TICKS_IN_A_STALL = 5
_SHORTEST_TICK, _LONGEST_TICK = 0.05, 1.0


@dataclass(frozen=True)
class Limits:
    """In seconds since the last progress."""

    stall: float = 5.0
    fail_after: float = 60.0
    startup_timeout: float = 1800.0

    @property
    def tick(self) -> float:
        """Seconds between two readings of the signals."""
        return max(_SHORTEST_TICK, min(self.stall / _TICKS_IN_A_STALL, _LONGEST_TICK))


@dataclass(frozen=True)
class Settings:
    limits: Limits = field(default_factory=Limits)
    profiles: tuple[Profile, ...] = ()  # the user's own, tried before the built-in ones
    metrics_url: str | None = field(default=None, repr=False)
    canary: bool = False
    canary_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    log: str | None = None
    heartbeat: str | None = None
    nccl_ras: bool = False
    device_environment: dict[str, str] = field(default_factory=dict)
