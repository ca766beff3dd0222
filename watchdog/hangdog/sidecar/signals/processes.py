"""The signals that come from threads, for every watched process."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from hangdog.capture import access, procfs
from hangdog.errors import HangdogError
from hangdog.sidecar.signals.halts import Halts
from hangdog.sidecar.signals.locks import Locks
from hangdog.sidecar.signals.ranks import Libraries, Rank
from hangdog.sidecar.signals.threads import CAN_SCAN, Threads
from hangdog.sidecar.suspicion import Observation, Suspicion

_NO_SCAN = "this kernel (gVisor?) does not show where a thread sleeps"
_MOST_LOSSES = 64


class Loss(NamedTuple):
    """A process that has exited, and when we saw it first and last."""

    pid: int
    came: float
    went: float


class _Process(NamedTuple):
    came: float
    threads: Threads
    libraries: Libraries
    locks: Locks
    halts: Halts
    rank: Rank


class Processes:
    def __init__(self, tick: float) -> None:
        self.losses: deque[Loss] = deque(maxlen=_MOST_LOSSES)
        self._tick = tick
        self._known: dict[tuple[int, int], _Process] = {}  # by pid and start time
        self._refusal: str | None = None

    def sense(
        self,
        now: float,
        members: Mapping[int, procfs.Stat],
        sampled: bool,
        working: bool,
        seen: Observation,
    ) -> list[Suspicion]:
        """Gives those about ranks apart, since an idle server's ranks look the same."""
        if not CAN_SCAN:
            seen.signals["locks"] = _NO_SCAN
            return []
        self._follow(now, members)
        seen.signals["locks"] = self._refusal
        ranks: list[Suspicion] = []
        for process in self._known.values():
            process.threads.scan(now, working)
            seen.suspicions += process.locks.suspicions(now)
            seen.suspicions += process.halts.suspicions(now)
            ranks += process.rank.suspicions(now, sampled)
        return ranks

    def use_devices(self, now: float) -> bool:
        return any(process.libraries.can_spin(now) for process in self._known.values())

    def ran_since(self, time: float) -> frozenset[int]:
        threads = (t for process in self._known.values() for t in process.threads.by_tid.values())
        return frozenset(thread.tid for thread in threads if thread.ran >= time)

    def close(self) -> None:
        for process in self._known.values():
            process.threads.close()

    def _follow(self, now: float, members: Mapping[int, procfs.Stat]) -> None:
        present = [
            (pid, stat.started)
            for pid, stat in members.items()
            if stat.state != b"Z" or stat.threads > 1
        ]
        if present == list(self._known):
            return
        known, self._known = self._known, {}
        for key in present:
            self._known[key] = known.pop(key) if key in known else self._open(now, key[0])
        for process in known.values():
            process.threads.close()
            self.losses.append(Loss(process.threads.pid, process.came, now))
        self._refusal = next(filter(None, map(_refusal, members)), None)

    def _open(self, now: float, pid: int) -> _Process:
        threads, libraries = Threads(pid, self._tick), Libraries(pid, self._tick)
        rank = Rank(threads, libraries, self._tick)
        return _Process(now, threads, libraries, Locks(threads, libraries), Halts(threads), rank)


def _refusal(pid: int) -> str | None:
    try:
        access.check(pid)
    except HangdogError as error:
        return str(error).replace("\n", ". ", 1) if procfs.live_folder(pid) else None
    return None
