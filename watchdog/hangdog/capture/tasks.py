"""What the kernel says of each thread of a live process. Nothing here stops one."""

from __future__ import annotations

import ctypes
import os
import struct
import time
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_int64

from hangdog.capture import procfs
from hangdog.capture.native import LIBRARY, declare

TYPE_CHECKING = False  # `typing` takes too long to import
if TYPE_CHECKING:
    from typing import Any

    from hangdog.capture.cuda_returns import ReturnSlot
    from hangdog.capture.view import Syscall
    from hangdog.model.threads import Frame, ThreadState

_STATES: dict[bytes, ThreadState] = {
    b"R": "running",
    b"D": "blocked",
    b"T": "stopped",
    b"t": "traced",
    b"Z": "exited",
    b"X": "exited",
}
_STAMP = struct.Struct("qQQ")
_SIGHTING = struct.Struct("qQQ QQQ q72s q c63s")
# How much of each stack to copy at once. What lies beyond is read later, and checked again.
_MOST_STACK, _BATCH, _BATCH_BYTES = 16 << 10, 1280, 1 << 20
_scan = declare(
    LIBRARY, "hangdog_scan", c_int64, c_int, c_char_p, c_int64, *[c_char_p] * 2, c_int64
)


class Task:
    """One thread, across samples."""

    id: str
    name: str
    state: ThreadState
    is_gone = False
    started = -1
    stamp = b""  # changes whenever the thread has run
    cpu_ns = 0
    wakeups: int | None = None
    kernel_function: str | None = None
    inner_tid: int | None = None
    stops = 0  # ours, which the kernel counts as the thread's own sleeps and wakeups
    sleeps: int | None = None
    awake_since = 0.0  # when we first saw that count of sleeps
    cpu_then_ns = 0

    call = b""  # the words of its `syscall` file, while it is off the CPU
    stack_top = b""  # from its stack pointer up, until it is unwound

    # Its stack, which is kept for as long as the thread does not run.
    is_unwound = False
    syscall: Syscall | None = None
    frames: tuple[Frame, ...] = ()
    digests: tuple[int, ...] = ()
    truncated: str | None = None
    was_stopped = False

    # As it was last seen, which may be some samples ago.
    last_frames: tuple[Frame, ...] = ()
    return_slot: ReturnSlot | None = None

    def __init__(self, pid: int, tid: int) -> None:
        self.pid, self.tid = pid, tid
        self.known = _STAMP.pack(tid, 0, 0)  # its stamp, if its state cannot change without it

    @property
    def folder(self) -> str:
        return f"/proc/{self.pid}/task/{self.tid}"


def survey(pid: int, known: dict[int, Task], *, stacks: bool = False) -> dict[int, Task]:
    """The threads that the process has now, by tid. Only with `stacks` can this block."""
    tasks = {tid: known.get(tid) or Task(pid, tid) for tid in procfs.thread_ids(pid)}
    refresh(pid, tasks, stacks=stacks)
    return {tid: task for tid, task in tasks.items() if not task.is_gone}


def refresh(pid: int, tasks: dict[int, Task], *, stacks: bool = True) -> None:
    """Read the threads again, except those that have slept all along."""
    try:
        folder = os.open(f"/proc/{pid}/task", os.O_RDONLY)
    except OSError:
        for task in tasks.values():
            task.is_gone = True
        return
    known = [task.known for task in tasks.values()]
    batch = min(len(known), _BATCH) or 1
    size = min(_BATCH_BYTES // batch & ~7, _MOST_STACK) if stacks else 0
    sightings = ctypes.create_string_buffer(batch * _SIGHTING.size)
    copies = ctypes.create_string_buffer(batch * size)
    for start in range(0, len(known), batch):
        part = known[start : start + batch]
        count = _scan(folder, b"".join(part), len(part), sightings, copies, size)
        records, copied = memoryview(sightings)[: count * _SIGHTING.size], memoryview(copies)
        for index, sighting in enumerate(_SIGHTING.iter_unpack(records)):
            _update(tasks[sighting[0]], sighting, copied[index * size : (index + 1) * size])
    os.close(folder)


def _update(task: Task, sighting: Sequence[Any], stack: memoryview) -> None:
    tid, cpu_ns, wakeups, started, ticks, sleeps, words, call, copied, letter, name = sighting
    task.is_gone = letter == b"\0"
    if task.is_gone:
        return
    if started != task.started:
        task.id, task.started, task.stops, task.inner_tid = f"t{tid}.{started}", started, 0, None
    task.name, task.state = procfs.text(name.rstrip(b"\0")), _STATES.get(letter, "sleeping")
    task.stamp = _STAMP.pack(tid, cpu_ns, wakeups)
    task.known = task.stamp if task.state == "sleeping" else _STAMP.pack(tid, 0, 0)
    task.cpu_ns = cpu_ns or ticks * procfs.TICK_NS
    task.wakeups = wakeups - task.stops if wakeups else None
    task.call, task.stack_top = call[: 8 * words], stack[:copied].tobytes()
    task.is_unwound, task.syscall, task.truncated = False, None, None
    task.frames = task.digests = ()
    task.was_stopped = False
    task.kernel_function = _kernel_function(task) if task.state == "blocked" else None
    if task.state == "running" and sleeps - task.stops != task.sleeps:
        task.sleeps, task.awake_since = sleeps - task.stops, time.monotonic()
        task.cpu_then_ns = task.cpu_ns


def _kernel_function(task: Task) -> str | None:
    name = procfs.text(procfs.read_line(f"{task.folder}/wchan"))
    return name if name not in ("", "0") else None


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
