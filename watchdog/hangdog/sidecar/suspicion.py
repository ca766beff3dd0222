"""What the cheap signals say at one moment. Times are monotonic seconds."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from hangdog.model.devices import Device
from hangdog.model.events import Event

NEVER = float("-inf")


class Suspicion(NamedTuple):
    """Something that would be a hang if it lasted. It is a reason to look, and no verdict."""

    key: Hashable  # the same whenever the same thing is suspected
    since: float
    # Once a look has cleared it, it stays cleared until this changes. None: cannot be told.
    scene: Hashable = None
    pending: str | None = None  # the sign of waiting work that it is, as a phrase for the report
    decisive: bool = False  # the server fails someone, which a flat counter does not show
    despite_progress: bool = False  # worth a look even while other work gets done
    waiters: frozenset[int] = frozenset()  # tids

    @property
    def stands_alone(self) -> bool:
        """It is one engine of several, of which the others' progress says nothing."""
        return self.despite_progress and self.pending is not None


class Progress(NamedTuple):
    at: float = NEVER
    sign: str = ""  # as a phrase for the report


class Phase(NamedTuple):
    """A long step that the log has begun and not finished."""

    name: str
    done: int | None
    total: int | None
    seconds_left: float | None


@dataclass
class Observation:
    suspicions: list[Suspicion] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)
    starting: bool = False  # a recognised server that has not answered yet
    serving: bool = False  # one that has
    phase: Phase | None = None
    # While work has been waiting: the tids of those that ran until it began to, or longer.
    recently_ran: frozenset[int] = frozenset()
    devices: list[Device] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    # By name: None for a signal that is live, else why it is not.
    signals: dict[str, str | None] = field(default_factory=dict)

    def advance(self, progress: Progress) -> None:
        self.progress = max(self.progress, progress)
