"""Which threads have run since the last tick, and where the others sleep. One read a thread."""

import os
import resource
from collections.abc import Mapping

from hangdog.capture import procfs
from hangdog.capture.view import Syscall
from hangdog.capture.waits.futex import Futex, futex_of
from hangdog.sidecar import proc

# gVisor has neither file, and some kernels fill `schedstat` with zeros.
CAN_SCAN = os.path.exists("/proc/self/syscall")
_HAS_COUNTERS = procfs.read_line("/proc/self/schedstat") not in (b"", b"0 0 0\n")
_STAMP_FILE = "schedstat" if _HAS_COUNTERS else "syscall"
# How many of a process's threads that wake all the time are looked into each tick, in turns.
_RESTLESS_A_TICK = 8
_MANY_THREADS, _DORMANT_TICKS = 128, 2.5
_TICKS_BETWEEN_TURNS_AT_WORK = 8


class Watched:
    """One thread, from tick to tick."""

    __slots__ = ("before", "call", "descriptor", "futex", "is_read", "pid", "ran", "stamp", "tid")

    def __init__(self, pid: int, tid: int, now: float) -> None:
        self.pid, self.tid = pid, tid
        self.stamp = self.before = b""  # nanoseconds on a CPU, waiting for one, and wake-ups
        self.ran = now  # the last tick by which it had run
        self.is_read = False  # whether `call` and `futex` are of its present sleep
        self.call: Syscall | None = None
        self.futex: Futex | None = None
        self.descriptor = -1
        # Keeping the file open takes a fifth of the time, while descriptors are to spare.
        try:
            self.descriptor = os.open(f"{self.folder}/{_STAMP_FILE}", os.O_RDONLY)
        except OSError:
            return
        if self.descriptor > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
            self.close()

    @property
    def folder(self) -> str:
        return f"/proc/{self.pid}/task/{self.tid}"

    def read_call(self) -> None:
        self.call = proc.call_of(self.folder)
        self.futex = futex_of(self.call) if self.call else None
        self.is_read = True

    def change(self) -> tuple[float, int]:
        """Seconds for which it ran or wanted to, and its wake-ups, when it last ran."""
        if not (_HAS_COUNTERS and self.before):
            return 0, 0
        cpu, queued, wakeups = (
            int(new) - int(old)
            for new, old in zip(self.stamp.split(), self.before.split(), strict=True)
        )
        return (cpu + queued) / 1e9, wakeups

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
        self.descriptor = -1


class Threads:
    """Those of one process."""

    def __init__(self, pid: int, tick: float) -> None:
        self.pid, self._tick = pid, tick
        self.by_tid: dict[int, Watched] = {}
        self.restless: list[Watched] = []  # those that have run since the last tick
        self.newly_read: list[Watched] = []  # those whose `call` was read in this tick
        self.come_to_rest: list[Watched] = []  # those that were restless until the last tick
        self._turn = 0
        self._dormant: list[list[Watched]] = [[], []]
        self._next_turn, self._is_behind = 0.0, False
        self._awake: list[Watched] = []
        self._inner: dict[int, int] | None = None

    def scan(self, now: float, working: bool) -> None:
        """`working` is whether the server has just shown progress."""
        stirred, self.restless, self.newly_read = self.restless, [], []
        # Progress vetoes a hang, so meanwhile a large process need not be read in full.
        in_full = not working or now >= self._next_turn or len(self.by_tid) <= _MANY_THREADS
        self._poll_awake(now)
        if in_full:
            self._next_turn = now + _TICKS_BETWEEN_TURNS_AT_WORK * self._tick
            self._poll_dormant(now)
        self.come_to_rest = [thread for thread in stirred if thread.ran < now]
        if in_full:
            self._find_new(now)
        self._is_behind = not in_full
        self._turn = self._turn + _RESTLESS_A_TICK if self._turn < len(self.restless) else 0
        for thread in self.restless[max(0, self._turn - _RESTLESS_A_TICK) : self._turn]:
            self.read(thread)

    def read(self, thread: Watched) -> None:
        if not thread.is_read:
            thread.read_call()
            self.newly_read.append(thread)

    def called(self, inner_tid: int) -> Watched | None:
        """The thread that has this id in the process's own PID namespace."""
        if self._inner is None:
            nested = len(procfs.numbers(f"/proc/{self.pid}/status", "NSpid")) > 1
            self._inner = _inner_ids(self.by_tid) if nested else {tid: tid for tid in self.by_tid}
        return self.by_tid.get(self._inner.get(inner_tid, 0))

    def close(self) -> None:
        for thread in self.by_tid.values():
            thread.close()

    def _find_new(self, now: float) -> None:
        stat = procfs.stat(f"/proc/{self.pid}/task/{self.pid}")
        if stat and stat.threads != len(self.by_tid):
            tids = set(procfs.thread_ids(self.pid)).difference(self.by_tid)
            self.by_tid |= {tid: Watched(self.pid, tid, now) for tid in tids}
            new = self._poll([self.by_tid[tid] for tid in tids], now)
            for thread in new if self._is_behind else ():
                thread.ran = now - 2 * self._tick  # about when the progress stopped
            self._awake += new
            self._inner = None

    def _poll_awake(self, now: float) -> None:
        """In a large process most threads sleep for hours. Half of those are read each tick."""
        long_ago = now - _DORMANT_TICKS * self._tick
        if len(self.by_tid) > _MANY_THREADS:
            dormant = [t for t in self._awake if t.ran < long_ago and t.is_read]
            self._awake = [t for t in self._awake if t.ran >= long_ago or not t.is_read]
            for thread in dormant:
                min(self._dormant, key=len).append(thread)
        self._awake = self._poll(self._awake, now)

    def _poll_dormant(self, now: float) -> None:
        long_ago, count = now - _DORMANT_TICKS * self._tick, len(self.restless)
        polled = self._poll(self._dormant.pop(0), now)
        woken = self.restless[count:]
        for thread in woken:
            thread.ran = now - self._tick  # the middle of the time in which it may have
        self._dormant.append([t for t in polled if t.ran < long_ago] if woken else polled)
        self._awake += woken

    def _poll(self, threads: list[Watched], now: float) -> list[Watched]:
        """Gives those that still exist."""
        count = len(self.by_tid)
        for thread in threads:
            try:
                if thread.descriptor >= 0:
                    stamp = os.pread(thread.descriptor, 256, 0)
                else:
                    stamp = procfs.read_line(f"{thread.folder}/{_STAMP_FILE}")
            except OSError:
                stamp = b""
            if not stamp:
                self.by_tid.pop(thread.tid).close()
            elif stamp != thread.stamp:
                thread.before, thread.stamp, thread.ran = thread.stamp, stamp, now
                thread.is_read = False
                self.restless.append(thread)
            elif not thread.is_read:
                self.read(thread)
        return (
            threads if count == len(self.by_tid) else [t for t in threads if t.tid in self.by_tid]
        )


def _inner_ids(threads: Mapping[int, Watched]) -> dict[int, int]:
    ids = {tid: procfs.numbers(f"{t.folder}/status", "NSpid") for tid, t in threads.items()}
    return {levels[-1]: tid for tid, levels in ids.items() if levels}
