"""Reads the stacks of a live process's threads, and decides which few may be stopped for it."""

import errno
import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hangdog.capture import procfs, stop
from hangdog.capture.arch import ARCH
from hangdog.capture.digests import frame_digests
from hangdog.capture.memory import Stack
from hangdog.capture.repeats import Repeats
from hangdog.capture.space import AddressSpace, Trace
from hangdog.capture.tasks import Task, refresh
from hangdog.capture.unwind import unwind
from hangdog.capture.view import Syscall

if TYPE_CHECKING:
    from hangdog.capture.cuda_returns import ReturnSlot

# A stop makes `epoll_wait` and a few other calls fail with EINTR. A thread that has not slept for
# this long is unlikely to enter one in the microseconds that we take.
STEADY_SECONDS = 0.02
_STEADY_CPU_NS = 5_000_000  # of real work in that time: waiting for a CPU proves nothing
# Without this file, as under gVisor, only a stop shows a thread's registers.
SEES_SLEEPERS = os.path.exists("/proc/self/syscall")

_ATTEMPTS = 3
_RUNNERS_SECONDS = 1.0  # for all of them: each must get a CPU before it can stop
_NO_TIME = "there were more running threads than time to stop them"
_BUSY = "it runs in short bursts, and stopping it could make a system call fail"


class StackReader:
    """Serves one sample of one process, and leaves what it finds in each Task."""

    def __init__(self, space: AddressSpace, memory: int) -> None:
        self.refused: set[Task] = set()  # those that should have been stopped, and were not
        self._space, self._memory = space, memory
        self._repeats = Repeats()
        self._traces: dict[Task, Trace] = {}
        self._in_cuda: dict[Trace, bool] = {}

    def read_sleepers(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.is_unwound or task.state == "exited":
                continue
            if not SEES_SLEEPERS:
                self._stop(task)
            elif not any(self._read_asleep(task) for _ in range(_ATTEMPTS)):
                task.truncated = _BUSY
        self._name()

    def read_runners(self, tasks: Iterable[Task]) -> None:
        """Catch each asleep if it sleeps, and stop it if it does not."""
        began = time.monotonic()
        runners = [task for task in tasks if task.truncated == _BUSY]
        while runners := [task for task in runners if not self._settle(task, began)]:
            time.sleep(0.0005)
        self._name()

    def read_holders(self, tasks: Iterable[Task]) -> None:
        """The holder of a contended lock is worth the small risk of a stop."""
        for task in tasks:
            if task.truncated in (_BUSY, _NO_TIME):
                any(self._look_again(task) or self._stop(task) for _ in range(_ATTEMPTS))
        self._name()

    def stack_pointer(self, task: Task) -> int | None:
        """By another stop, of a thread that was stopped in this sample and has not slept since."""
        if not (task.was_stopped and SEES_SLEEPERS):
            return None
        try:
            stopped = self._interrupt(task)
        except OSError:
            task.was_stopped = False
            return None
        return stop.by_dwarf_number(stopped.user_registers)[ARCH.sp]

    def _settle(self, task: Task, began: float) -> bool:
        """False if it is worth another look."""
        if self._look_again(task):
            return True
        now = time.monotonic()
        is_running = task.state == "running"
        if (task.awake_since if is_running else now) > began + STEADY_SECONDS / 2:
            return True  # it still sleeps now and then, so it is left alone
        if now > began + _RUNNERS_SECONDS:
            task.truncated = _NO_TIME
            self.refused.add(task)
            return True
        has_worked = task.cpu_ns - task.cpu_then_ns >= _STEADY_CPU_NS
        is_steady = is_running and has_worked and now - task.awake_since >= STEADY_SECONDS
        return is_steady and self._stop(task)

    def _look_again(self, task: Task) -> bool:
        refresh(task.pid, {task.tid: task})
        if self._read_asleep(task):
            return True
        task.truncated = _BUSY
        return False

    def _read_asleep(self, task: Task) -> bool:
        """False if it is on a CPU, or has been while we read."""
        if task.is_gone or task.state == "exited":
            return True
        if not task.call:
            task.truncated = None if task.state == "running" else "it exited during the scan"
            return task.state != "running"
        words = memoryview(task.call).cast("Q").tolist()
        sp, pc, arguments = words[-2], words[-1], tuple(words[1:-2])
        top, task.stack_top = task.stack_top, b""
        trace = self._repeats.match(sp, pc, top)
        if trace is None:
            trace = self._unwind_asleep(task, Stack(self._space.read, sp, top), arguments, pc)
        else:
            task.return_slot = None  # a stack inside CUDA is never remembered
        if trace is None:
            return False
        # A thread that is off the CPU outside any call has stopped, or waits for a page.
        task.syscall = Syscall(words[0], arguments, sp, pc) if arguments else None
        task.is_unwound, self._traces[task] = True, trace
        return True

    def _unwind_asleep(
        self, task: Task, stack: Stack, arguments: tuple[int, ...], pc: int
    ) -> Trace | None:
        registers = dict(zip(ARCH.syscall_arguments, arguments, strict=False))
        registers[ARCH.sp], registers[ARCH.pc] = stack.base, pc
        trace = unwind(self._space, stack, registers) if pc else Trace()
        digests: tuple[int, ...] = ()
        if self._is_in_cuda(trace):
            digests = frame_digests(self._space, stack, trace, registers)
        else:
            self._repeats.remember(stack, trace)
        if stack.went_beyond_copy:
            stamp = task.stamp
            refresh(task.pid, {task.tid: task})
            if task.stamp != stamp:
                return None
        task.digests, task.return_slot = digests, self._return_slot(stack, trace)
        return trace

    def _stop(self, task: Task) -> bool:
        """False if it has slept since our last look, and so was spared."""
        try:
            stopped = self._interrupt(task)
        except BlockingIOError:
            return False
        except OSError as error:
            task.truncated = _refusal(task, error)
            if error.errno != errno.ESRCH:
                self.refused.add(task)
            return True
        if not SEES_SLEEPERS:
            task.syscall = stop.interrupted_syscall(stopped.user_registers)
        stack = Stack(self._space.read, stopped.base, stopped.stack)
        registers = stop.by_dwarf_number(stopped.user_registers)
        trace = unwind(self._space, stack, registers)
        task.digests = frame_digests(self._space, stack, trace, registers)
        task.return_slot = self._return_slot(stack, trace)
        # What lies beyond the copy was read while the thread ran again.
        late = [i for i, start in enumerate(stack.frame_starts) if i and not stack.holds(start - 8)]
        self._traces[task] = replace(trace, inferred=(*trace.inferred, *late))
        return True

    def _interrupt(self, task: Task) -> stop.Stopped:
        sleeps = (task.sleeps or 0) + task.stops if SEES_SLEEPERS else None
        stopped = stop.stop(task.tid, self._memory, self._space.maps.ends, sleeps)
        task.stops, task.was_stopped = task.stops + 1, True
        return stopped

    def _return_slot(self, stack: Stack, trace: Trace) -> "ReturnSlot | None":
        if not self._is_in_cuda(trace):
            return None
        from hangdog.capture.cuda_returns import return_slot

        return return_slot(self._space, stack, trace)

    def _is_in_cuda(self, trace: Trace) -> bool:
        if trace not in self._in_cuda:
            modules = filter(None, map(self._space.module_at, trace.addresses))
            self._in_cuda[trace] = any(m.library.module.startswith("libcuda.") for m in modules)
        return self._in_cuda[trace]

    def _name(self) -> None:
        frames = self._space.frames(self._traces.values())
        for task, trace in self._traces.items():
            task.frames, task.truncated = frames[trace], trace.truncated
            task.last_frames = task.frames
        self._traces = {}


def _refusal(task: Task, error: OSError) -> str:
    if error.errno == errno.ESRCH or not procfs.is_alive(task.folder):
        error.errno = errno.ESRCH  # a thread that is on its way out answers EPERM
        return "it exited during the scan"
    if error.errno == errno.ETIMEDOUT:
        return f"it did not leave the kernel, or get a CPU, within {stop.PATIENCE:g} s"
    if tracer := procfs.number(f"{task.folder}/status", "TracerPid"):
        return f"it is running, and pid {tracer} already traces it"
    return f"it is running, and ptrace is refused ({error.strerror}); check the seccomp profile"
