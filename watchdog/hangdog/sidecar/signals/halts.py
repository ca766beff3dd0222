"""A process that is stopped, stuck in the kernel, or has no thread left to wake the others."""

from collections.abc import Iterator

from hangdog.capture import procfs
from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.sidecar.signals.threads import Threads, Watched
from hangdog.sidecar.suspicion import Suspicion

_HALTED = b"TtD"


class Halts:
    """Those of one process."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._halted: dict[int, Watched] = {}

    def suspicions(self, now: float) -> Iterator[Suspicion]:
        threads = self._threads
        # A thread that sleeps on a futex is in none of these states, unless all are.
        resting = [t for t in threads.come_to_rest if not t.futex or t.tid == t.pid]
        suspects = [*self._halted.values(), *resting]
        self._halted = {t.tid: t for t in suspects if t.ran < now and _is_halted(t)}
        if self._halted:
            since = min(thread.ran for thread in self._halted.values())
            yield Suspicion(("halted", threads.pid), since, scene=frozenset(self._halted))
        elif threads.by_tid and not threads.restless:
            everyone = threads.by_tid.values()
            if all(map(_waits_for_sibling, everyone)) or _writes(threads.by_tid.get(threads.pid)):
                yield Suspicion(("parked", threads.pid), max(t.ran for t in everyone), scene=True)


def _is_halted(thread: Watched) -> bool:
    stat = procfs.stat(thread.folder)
    return stat is not None and stat.state in _HALTED


def _writes(thread: Watched | None) -> bool:
    """Perhaps to a pipe whose reader waits for this process to end."""
    return bool(thread and thread.call and SYSCALL_NAMES.get(thread.call.number) == "write")


def _waits_for_sibling(thread: Watched) -> bool:
    """As do the threads of a cycle of joins, or of Python's locks, which record no holder."""
    futex = thread.futex
    return futex is not None and not futex.timed and (futex.private or futex.value > 0)
