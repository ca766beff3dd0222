"""What the kernel says of each thread of a live process. Nothing here waits for the target."""

import time

from hangdog.capture import procfs

TYPE_CHECKING = False  # `typing` takes too long to import
if TYPE_CHECKING:
    from hangdog.capture.view import Syscall
    from hangdog.model.threads import Frame, ThreadState

_STATES: "dict[bytes, ThreadState]" = {
    b"R": "running",
    b"D": "blocked",
    b"T": "stopped",
    b"t": "traced",
    b"Z": "exited",
    b"X": "exited",
}

# gVisor has no such file, and some kernels fill it with zeros.
HAS_SCHEDSTAT = procfs.read_line("/proc/self/schedstat") not in (b"", b"0 0 0\n")


class Task:
    """One thread, across samples."""

    name: str
    state: "ThreadState"
    started = -1
    stamp = b""  # changes whenever the thread has run; empty where the kernel cannot tell
    cpu_ns: int | None = None
    wakeups: int | None = None
    kernel_function: str | None = None
    inner_tid: int | None = None
    stops = 0  # ours, which the kernel counts as the thread's own sleeps and wakeups
    sleeps: int | None = None
    awake_since = 0.0

    # Its stack, which is kept for as long as the thread does not run.
    is_unwound = False
    syscall: "Syscall | None" = None
    frames: "tuple[Frame, ...]" = ()
    digests: tuple[int, ...] = ()
    truncated: str | None = None

    def __init__(self, pid: int, tid: int) -> None:
        self.tid = tid
        self.folder = f"/proc/{pid}/task/{tid}"

    def read_stamp(self) -> bytes:
        if HAS_SCHEDSTAT:
            return procfs.read_line(f"{self.folder}/schedstat")
        # The same three numbers, as nearly as `status` gives them.
        switches = sum(filter(None, map(self._count, ("voluntary", "nonvoluntary"))))
        return b"0 0 %d" % switches if switches else b""

    def refresh(self) -> bool:
        """Read its state again, unless it has slept all along. False if it is gone."""
        stamp = self.read_stamp()
        if stamp and stamp == self.stamp and self.state == "sleeping":
            return True
        stat = procfs.stat(self.folder)
        if stat is None:
            return False
        if stat.started != self.started:
            self.started, self.stops, self.inner_tid = stat.started, 0, None
            self.id = f"t{self.tid}.{stat.started}"
        self.stamp, self.name, self.state = stamp, stat.name, _STATES.get(stat.state, "sleeping")
        cpu_ns, _, wakeups = stamp.split() or (0, 0, 0)
        self.cpu_ns = int(cpu_ns) or stat.cpu_ticks * procfs.TICK_NS
        self.wakeups = int(wakeups) - self.stops if stamp else None
        self.is_unwound, self.syscall, self.truncated = False, None, None
        self.frames, self.digests = (), ()
        self.kernel_function = self._kernel_function() if self.state == "blocked" else None
        if self.state == "running":
            self.note_sleeps()
        return True

    def note_sleeps(self) -> None:
        """Restart `awake_since` if it has given up the CPU of its own accord."""
        sleeps = (self._count("voluntary") or 0) - self.stops
        if sleeps != self.sleeps:
            self.sleeps, self.awake_since = sleeps, time.monotonic()

    def _count(self, kind: str) -> int | None:
        return procfs.number(f"{self.folder}/status", f"{kind}_ctxt_switches")

    def _kernel_function(self) -> str | None:
        name = procfs.text(procfs.read_line(f"{self.folder}/wchan"))
        return name if name not in ("", "0") else None


def survey(pid: int, known: dict[int, Task]) -> dict[int, Task]:
    """The threads that the process has now, by tid."""
    tasks = (known.get(tid) or Task(pid, tid) for tid in procfs.thread_ids(pid))
    return {task.tid: task for task in tasks if task.refresh()}


def is_frozen(pid: int) -> bool:
    """Whether its cgroup is frozen, as by `docker pause`. Its threads' states do not say so."""
    for line in procfs.text(procfs.read(f"/proc/{pid}/cgroup")).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if path == "/":
            continue
        if controllers == "freezer":
            if procfs.read_line(f"/sys/fs/cgroup/freezer{path}/freezer.state").startswith(b"FR"):
                return True
        elif not controllers:
            events = (f"/sys/fs/cgroup{mount}{path}/cgroup.events" for mount in ("", "/unified"))
            if any(b"frozen 1" in procfs.read_line(file) for file in events):
                return True
    return False
