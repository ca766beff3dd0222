"""A rank that waits with no host lock: it spins without ever sleeping, or sleeps without waking."""

from collections.abc import Iterator

from hangdog.capture import procfs
from hangdog.sidecar.signals.threads import Threads, Watched
from hangdog.sidecar.suspicion import NEVER, Suspicion

# Parts of paths. A thread that waits in one of these spins.
_SPINNING = (b"/libcuda.so", b"/libmpi", b"/libascendcl", b"/libSynapse")
_SLEEPING = (b"/libtorch_cpu", b"/libnccl", b"/libgloo", b"/libhccl", b"/libpaddle")
_BUSY_SHARE = 0.5
_MOST_SPINNERS = 32
_TICKS_BETWEEN_MAPS = 4


def libraries_of(pid: int) -> set[bytes]:
    """The libraries for devices and collectives that a process has loaded."""
    maps = procfs.read(f"{procfs.live_folder(pid) or '/proc/0'}/maps")
    return {name for name in _SPINNING + _SLEEPING if name in maps}


class Libraries:
    """Asks again only while the answer is no and the process grows: its map is long."""

    def __init__(self, pid: int, tick: float) -> None:
        self._pid, self._pause = pid, _TICKS_BETWEEN_MAPS * tick
        self._found: set[bytes] = set()
        self._size = b""
        self._next = NEVER

    def can_spin(self, now: float) -> bool:
        if self._found.isdisjoint(_SPINNING):
            self._read(now)
        return not self._found.isdisjoint(_SPINNING)

    def can_be_rank(self, now: float) -> bool:
        if not self._found:
            self._read(now)
        return bool(self._found)

    def _read(self, now: float) -> None:
        if now >= self._next:
            size = procfs.read_line(f"/proc/{self._pid}/statm").partition(b" ")[0]
            if size != self._size:
                self._found, self._size = libraries_of(self._pid), size
                self._next = now + self._pause
                self._pause = min(self._pause * 1.25, 60)


class Rank:
    """One process, which may be a rank or have one in each thread."""

    def __init__(self, threads: Threads, libraries: Libraries, tick: float) -> None:
        self._threads, self._libraries, self._tick = threads, libraries, tick
        self._spinners: dict[int, tuple[int, float]] = {}  # its sleeps, and since when

    def suspicions(self, now: float, sampled: bool) -> Iterator[Suspicion]:
        pid = self._threads.pid
        self._update_spinners(now, sampled)
        for tid, (_, since) in self._spinners.items():
            if since < now:
                yield Suspicion(("spins", pid, tid), since)
        main = self._threads.by_tid.get(pid)
        if main and main.ran < now and (futex := main.futex):
            joins = futex.value and not futex.private  # which says nothing of the job
            if not joins and self._libraries.can_be_rank(now):
                yield Suspicion(("sleeps", pid), main.ran, scene=futex.address)

    def _update_spinners(self, now: float, sampled: bool) -> None:
        known, self._spinners = self._spinners, {}
        threads = self._threads
        if len(threads.restless) > _MOST_SPINNERS and not self._libraries.can_spin(now):
            return  # quicker to learn than which of so many are busy
        # On a crowded machine, one that spins may get no CPU for a tick.
        candidates = [threads.by_tid[tid] for tid in known if tid in threads.by_tid]
        candidates += [t for t in threads.restless if t.tid not in known and self._is_busy(t)]
        if not candidates or not self._libraries.can_spin(now):
            return
        for thread in candidates[:_MOST_SPINNERS]:
            sleeps = procfs.number(f"{thread.folder}/status", "voluntary_ctxt_switches") or 0
            before, since = known.get(thread.tid, (None, now))
            # The kernel counts each of our stops as a sleep, so during a look the samples decide.
            awake = before is not None and (sampled or sleeps == before)
            if awake and (thread.ran == now or thread.call is None):
                self._spinners[thread.tid] = sleeps, since
            elif thread.ran == now and self._is_busy(thread):
                self._spinners[thread.tid] = sleeps, now

    def _is_busy(self, thread: Watched) -> bool:
        return thread.change()[0] > _BUSY_SHARE * self._tick
