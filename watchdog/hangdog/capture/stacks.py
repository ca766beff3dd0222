"""Reads the stacks of a live process's threads, and decides which few may be stopped for it."""

import errno
import os
import time
from collections.abc import Iterable

from hangdog.capture import procfs, stop
from hangdog.capture.arch import ARCH
from hangdog.capture.digests import frame_digests
from hangdog.capture.space import AddressSpace, Trace
from hangdog.capture.tasks import Task
from hangdog.capture.unwind import Stack, unwind
from hangdog.capture.view import Syscall

# A stop makes `epoll_wait` and a few other calls fail with EINTR. A thread that has not slept for
# this long is unlikely to enter one in the microseconds that we take.
STEADY_SECONDS = 0.02
# Without this file, as under gVisor, only a stop shows a thread's registers.
SEES_SLEEPERS = os.path.exists("/proc/self/syscall")

_ATTEMPTS = 3
_BUSY = "it runs in short bursts, and stopping it could make a system call fail"


class StackReader:
    """Serves one sample of one process, and leaves what it finds in each Task."""

    def __init__(self, space: AddressSpace, memory: int) -> None:
        self.gaps: dict[str, list[int]] = {}  # why stacks are missing, and whose
        self._space, self._memory = space, memory
        self._traces: dict[Task, Trace] = {}
        self._in_cuda: dict[Trace, bool] = {}

    def read_sleepers(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.is_unwound or task.state == "exited":
                continue
            if not SEES_SLEEPERS:
                self._stop(task)
            elif not any(self._read_asleep(task) for _ in range(_ATTEMPTS)):
                task.state, task.truncated = "running", _BUSY
                task.note_sleeps()
        self._name()

    def read_runners(self, tasks: Iterable[Task]) -> None:
        """Catch each asleep if it sleeps, and stop it if it does not."""
        began = time.monotonic()
        runners = [task for task in tasks if task.truncated == _BUSY]
        while runners := [task for task in runners if not self._settle(task, began)]:
            time.sleep(0.002)
        self._name()

    def read_holders(self, tasks: Iterable[Task]) -> None:
        """The holder of a contended lock is worth the small risk of a stop."""
        for task in tasks:
            if task.truncated == _BUSY and not self._read_asleep(task):
                self._stop(task)
        self._name()

    def _settle(self, task: Task, began: float) -> bool:
        if self._read_asleep(task):
            return True
        task.note_sleeps()
        if time.monotonic() - task.awake_since < STEADY_SECONDS:
            return task.awake_since > began + STEADY_SECONDS / 2
        self._stop(task)
        return True

    def _read_asleep(self, task: Task) -> bool:
        """False if it is on a CPU, or has been while we read."""
        line = procfs.read_line(f"{task.folder}/syscall")
        if not line:
            task.truncated = "it exited during the scan"
            return True
        if line.startswith(b"running"):
            return False
        number, *arguments, sp, pc = [int(word, 0) for word in line.split()]
        registers = dict(zip(ARCH.syscall_arguments, arguments, strict=False))
        registers[ARCH.sp], registers[ARCH.pc] = sp, pc
        # A thread that is off the CPU outside any call has stopped, or waits for a page.
        stack = Stack(self._space.read)
        trace = unwind(self._space, stack, registers) if pc else Trace()
        if self._is_in_cuda(trace):
            task.digests = frame_digests(self._space, stack, trace, registers)
        if task.state == "running" or task.read_stamp() != task.stamp:
            task.refresh()
            task.truncated = _BUSY
            return False
        task.syscall = Syscall(number, tuple(arguments), sp, pc) if arguments else None
        task.is_unwound, self._traces[task] = True, trace
        return True

    def _stop(self, task: Task) -> None:
        try:
            stopped = stop.stop(task.tid, self._memory, self._space.maps.ends)
        except OSError as error:
            task.truncated = _refusal(task, error)
            if error.errno != errno.ESRCH:
                self.gaps.setdefault(task.truncated, []).append(task.tid)
            return
        task.stops += 1
        if not SEES_SLEEPERS:
            task.syscall = stop.interrupted_syscall(stopped.user_registers)
        stack = Stack(self._space.read, stopped.base, stopped.stack)
        registers = stop.by_dwarf_number(stopped.user_registers)
        self._traces[task] = trace = unwind(self._space, stack, registers)
        task.digests = frame_digests(self._space, stack, trace, registers)

    def _is_in_cuda(self, trace: Trace) -> bool:
        if trace not in self._in_cuda:
            modules = filter(None, map(self._space.module_at, trace.addresses))
            self._in_cuda[trace] = any(m.library.module.startswith("libcuda.") for m in modules)
        return self._in_cuda[trace]

    def _name(self) -> None:
        frames = self._space.frames(self._traces.values())
        for task, trace in self._traces.items():
            task.frames, task.truncated = frames[trace], trace.truncated
        self._traces = {}


def _refusal(task: Task, error: OSError) -> str:
    stat = procfs.stat(task.folder)
    if error.errno == errno.ESRCH or not stat or stat.state in b"ZX":
        error.errno = errno.ESRCH  # a thread that is on its way out answers EPERM
        return "it exited during the scan"
    if error.errno == errno.ETIMEDOUT:
        return f"it did not leave the kernel, or get a CPU, within {stop.PATIENCE:g} s"
    if tracer := procfs.number(f"{task.folder}/status", "TracerPid"):
        return f"it is running, and pid {tracer} already traces it"
    return f"it is running, and ptrace is refused ({error.strerror}); check the seccomp profile"
