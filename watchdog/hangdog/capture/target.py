"""One live process across samples: the ProcessView that the wait decoders read."""

import os
import time
from bisect import insort
from collections.abc import Collection, Iterator

from hangdog.capture import access, environment, procfs, python_stacks
from hangdog.capture.arch import PAGE, SYSCALL_NAMES
from hangdog.capture.module import Module
from hangdog.capture.pyspy import embeds_python, runs_python
from hangdog.capture.python_stacks import PythonStack
from hangdog.capture.space import AddressSpace, Images
from hangdog.capture.stacks import StackReader
from hangdog.capture.subject import Subject
from hangdog.capture.tasks import Task, is_frozen
from hangdog.capture.view import Mapping, Syscall
from hangdog.errors import HangdogError
from hangdog.model.threads import Frame, Process, Thread
from hangdog.secrets import mask_command

_MAX_COMMAND_BYTES = 32 << 10


def describe(subject: Subject, parent: str | None) -> Process:
    """What can be known of a process without touching its memory."""
    pid, stat = subject.pid, subject.stat
    io = procfs.read_line(f"/proc/{pid}/io").split()
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - stat.started * procfs.TICK_NS / 1e9
    return Process(
        subject.id,
        pid,
        parent,
        host=os.uname().nodename,
        name=stat.name,
        age=round(max(age, 0), 2),
        io_bytes=int(io[1]) + int(io[3]) if io else None,
        resident_bytes=stat.resident_pages * PAGE,
    )


def threads_of(process: Process, tasks: dict[int, Task]) -> dict[int, Thread]:
    frozen = is_frozen(process.pid or 0)
    return {
        tid: Thread(
            task.id,
            process.id,
            process.pid,
            tid,
            task.name,
            state="frozen" if frozen and task.state != "exited" else task.state,
            syscall=SYSCALL_NAMES.get(task.syscall.number) if task.syscall else None,
            kernel_function=task.kernel_function,
            cpu_ns=task.cpu_ns,
            wakeups=task.wakeups,
            frames=task.frames,
            frame_digests=task.digests,
            was_stopped=task.was_stopped,
            truncated=task.truncated,
        )
        for tid, task in tasks.items()
        if not task.is_gone
    }


class Target:
    """Any step but `publish` may block for as long as the process's memory or files do."""

    live = True

    def __init__(self, subject: Subject, images: Images) -> None:
        self.subject, self.pid = subject, subject.pid
        self.space = AddressSpace(self.read, self._paths_of, images)
        self.threads: dict[int, Thread] = {}
        self.syscalls: dict[int, Syscall] = {}
        self._folder = f"/proc/{self.pid}"
        self._memory = -1
        self._maps = b""
        self._tasks: dict[int, Task] = {}
        self._outer_tids: dict[int, int] | None = None
        self._command: tuple[bytes, list[str]] = (b"", [])
        self._environment: tuple[list[int], dict[str, str]] = ([], {})
        self._python: dict[int, PythonStack] | None = None
        self._python_gap: str | None = None

    def __del__(self) -> None:
        self._close_memory()  # for one that was given up, once its job has let go of it

    def close(self) -> None:
        self._close_memory()
        self.space.update(b"")  # lets go of its libraries

    def _close_memory(self) -> None:
        memory, self._memory = self._memory, -1
        if memory >= 0:
            os.close(memory)

    def begin(self, process: Process) -> None:
        """The first step of a sample. Raises HangdogError if we may not look."""
        self.process, self._tasks, self._outer_tids = process, self.subject.tasks, None
        self._ran = [task for task in self._tasks.values() if not task.is_unwound]
        access.require_native(self.pid, self.subject.stat)
        # Opened for each sample, since after an exec the old descriptor reads nothing.
        self._close_memory()
        self._folder = procfs.live_folder(self.pid) or self._folder
        self._read_command()
        try:
            self._memory = os.open(f"{self._folder}/mem", os.O_RDONLY)
        except PermissionError:
            raise HangdogError("no permission", access.remedy(self.pid)) from None
        if self._ran or not self._maps:
            self._maps = procfs.read(f"{self._folder}/maps")

    def needs_python(self) -> bool:
        """Whether Python code may have run since py-spy last looked."""
        if self._python is not None and not any(
            task.tid in self._python or task.truncated or any(map(_is_python, task.frames))
            for task in self._ran
        ):
            return False
        self._python = self._python_gap = None
        return runs_python(self.pid) or embeds_python(self._maps)

    def read_stacks(self) -> None:
        self.space.update(self._maps)
        self._stacks = StackReader(self.space, self._memory)
        self._stacks.read_sleepers(self._tasks.values())
        self._read_environment()
        self.process.environment = self._environment[1]
        self.process.libraries = self.space.libraries
        self._stacks.read_runners(self._tasks.values())

    def take_python(self, output: bytes | None) -> None:
        """Without new output from py-spy, no Python code has run, and the last one stands."""
        if output is not None:
            try:
                self._python, self._python_gap = python_stacks.from_py_spy(output, self), None
            except ValueError as reason:
                self._python, self._python_gap = None, str(reason)

    def publish(self) -> dict[int, Thread]:
        self.threads = threads_of(self.process, self._tasks)
        self.syscalls = {tid: task.syscall for tid, task in self._tasks.items() if task.syscall}
        if self._python is not None:
            python_stacks.attach(self._python, self)
        return self.threads

    def read_holders(self, ids: Collection[str]) -> None:
        holders = [task for task in self._tasks.values() if not task.frames and task.id in ids]
        self._stacks.read_holders(holders)
        for task in holders:
            thread = self.threads[task.tid]
            thread.frames, thread.truncated = task.frames, task.truncated
            thread.frame_digests, thread.was_stopped = task.digests, task.was_stopped

    def stack_pointer(self, task: Task) -> int | None:
        return self._stacks.stack_pointer(task)

    def in_cuda(self) -> list[Task]:
        """The threads that have run, and were inside CUDA when last seen."""
        return [task for task in self._ran if task.return_slot and task.tid in self.threads]

    def gaps(self) -> Iterator[str]:
        if self._python_gap:
            yield f"no Python frames for pid {self.pid}: {self._python_gap}"
        lacking: dict[str | None, list[int]] = {}
        for task in self._stacks.refused:
            if not task.frames:
                insort(lacking.setdefault(task.truncated, []), task.tid)
        for reason, tids in lacking.items():
            more = f" and {len(tids) - 1} more" if tids[1:] else ""
            yield f"no stack for thread {tids[0]}{more} of pid {self.pid}: {reason}"

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def mapping_at(self, address: int) -> Mapping | None:
        return self.space.maps.at(address)

    def symbol(self, module_prefix: str, name: str) -> tuple[int, int] | None:
        return self.space.symbol(module_prefix, name)

    def lazy_import(self, code: int, slot: int) -> str | None:
        return self.space.lazy_import(code, slot)

    def outer_tid(self, inner_tid: int) -> int | None:
        if self._outer_tids is None:
            nested = len(procfs.numbers(f"{self._folder}/status", "NSpid")) > 1
            self._outer_tids = {
                _inner_tid(task) if nested else tid: tid for tid, task in self._tasks.items()
            }
        return self._outer_tids.get(inner_tid)

    def _read_command(self) -> None:
        raw = procfs.read(f"{self._folder}/cmdline")[:_MAX_COMMAND_BYTES].rstrip(b"\0 ")
        if raw != self._command[0]:
            self._command = raw, mask_command(procfs.text(raw).split("\0")) if raw else []
        self.process.command = self._command[1]

    def _read_environment(self) -> None:
        pointers = environment.current_pointers(self.space)
        if not pointers:
            entries = procfs.read(f"{self._folder}/environ").split(b"\0")
            self._environment = [], environment.allowed(entries)
        elif pointers != self._environment[0]:
            self._environment = pointers, environment.at_pointers(self.space, pointers)

    def _paths_of(self, module: Module) -> list[str]:
        if not module.path.startswith("/"):
            return []
        mapped = f"/proc/{self.pid}/map_files/{module.first.start:x}-{module.first.end:x}"
        by_name = (
            [] if module.library.deleted else [f"{self._folder}/root{module.path}", module.path]
        )
        # `map_files` is exact even for a deleted file, but is open only to CAP_SYS_ADMIN.
        return [mapped, *by_name, f"{self._folder}/exe"]


def _is_python(frame: Frame) -> bool:
    return "python" in (frame.module or "") or "PyEval" in (frame.function or "")


def _inner_tid(task: Task) -> int:
    if task.inner_tid is None:
        task.inner_tid = [-1, *procfs.numbers(f"{task.folder}/status", "NSpid")][-1]
    return task.inner_tid
