"""Reads a core file into a Snapshot, with the unwinder and the lock decoders of a live capture."""

import os
import signal
import struct
from collections.abc import Iterator
from contextlib import closing

from hangdog.capture import core_python, environment, python_stacks, ranks, stop
from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.core_file import CoreFile
from hangdog.capture.maps import Maps
from hangdog.capture.memory import Stack
from hangdog.capture.module import DELETED
from hangdog.capture.pyspy import embeds_python
from hangdog.capture.space import AddressSpace
from hangdog.capture.unwind import unwind
from hangdog.capture.view import Mapping
from hangdog.capture.waits import read_waits
from hangdog.errors import HangdogError
from hangdog.model.events import Event
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Process, Thread
from hangdog.secrets import mask_command

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_ARGUMENT_BYTES = 79


def read_core(path: str | os.PathLike[str]) -> Snapshot:
    """Libraries are looked for at their recorded paths, and then beside the core."""
    with open(path, "rb") as file:
        try:
            core = CoreFile(os.path.abspath(path), file.fileno())
        except struct.error:
            raise HangdogError(f"{os.fspath(path)} is a damaged core file") from None
        with closing(core):
            view = CoreView(core)
            snapshot = Snapshot("core", time=os.fstat(file.fileno()).st_mtime)
            snapshot.processes, snapshot.threads = [view.process], list(view.threads.values())
            snapshot.gaps = [*view.gaps(), *view.add_python()]
            ranks.label(snapshot.processes, snapshot.threads)
            snapshot.waits = read_waits([view])
            snapshot.events = list(_crash(core, view.process))
            return snapshot


class CoreView:
    live = False

    def __init__(self, core: CoreFile) -> None:
        self._core = core
        self._space = space = AddressSpace(core.read, lambda module: core.paths_of(module.path), {})
        space.update(Maps.of(core.mappings()).text)
        self.process = Process(
            f"p{core.pid}",
            core.pid,
            name=core.name,
            command=_command(core.arguments),
            environment=environment.at_pointers(space, environment.current_pointers(space)),
            libraries=space.libraries,
        )
        self.syscalls = {
            tid: call
            for tid, registers in core.registers.items()
            if (call := stop.interrupted_syscall(registers))
        }
        traces = {
            tid: unwind(space, Stack(core.read), stop.by_dwarf_number(registers))
            for tid, registers in sorted(core.registers.items())
        }
        frames = space.frames(traces.values())
        self.threads = {
            tid: Thread(
                f"t{tid}",
                self.process.id,
                core.pid,
                tid,
                state="sleeping" if tid in self.syscalls else "running",
                syscall=SYSCALL_NAMES.get(self.syscalls[tid].number)
                if tid in self.syscalls
                else None,
                frames=frames[trace],
                truncated=trace.truncated,
            )
            for tid, trace in traces.items()
        }

    def read(self, address: int, size: int) -> bytes:
        return self._core.read(address, size)

    def mapping_at(self, address: int) -> Mapping | None:
        return self._space.maps.at(address)

    def symbol(self, module_prefix: str, name: str) -> tuple[int, int] | None:
        return self._space.symbol(module_prefix, name)

    def lazy_import(self, code: int, slot: int) -> str | None:
        return self._space.lazy_import(code, slot)

    def outer_tid(self, inner_tid: int) -> int | None:
        # The kernel writes the ids of the process's own PID namespace.
        return inner_tid if inner_tid in self.threads else None

    def gaps(self) -> Iterator[str]:
        if self._core.is_cut_short:
            yield "the core file is cut short: raise `ulimit -c`, or free some disk space"
        used = {frame.module for thread in self.threads.values() for frame in thread.frames}
        for library in self.process.libraries:
            path = library.path or ""
            is_here = self._core.has_file(path + DELETED if library.deleted else path)
            if library.module in used and path.startswith("/") and not is_here:
                build = f" (build id {library.build_id})" if library.build_id else ""
                yield f"{path}{build} is not on this machine: copy it beside the core"

    def add_python(self) -> list[str]:
        """Gives the gap, if there is one."""
        core, program = self._core, self._core.program or ""
        if not (core.name.startswith("python") or embeds_python(self._space.maps.text)):
            return []
        program = next(filter(os.path.isfile, core.paths_of(program)), program)
        try:
            stacks = core_python.read_stacks(core.path, program, os.path.dirname(core.path))
        except ValueError as reason:
            return [f"no Python frames for pid {core.pid}: {reason}"]
        python_stacks.attach(stacks, self)
        return []


def _command(arguments: str) -> list[str]:
    words = arguments.split()
    # A secret that was cut in two would no longer look like one.
    return mask_command([*words[:-1], "…"] if len(arguments) >= _ARGUMENT_BYTES else words)


def _crash(core: CoreFile, process: Process) -> Iterator[Event]:
    """A signal from another process is how people get a core of a hang, and is no crash."""
    number, code, sender = core.signal
    if number in _FAULTS and (code > 0 or sender == core.pid):
        reason = signal.strsignal(number) or ""
        text = f"thread {next(iter(core.registers))} ended the process: {reason}"
        yield Event("crash", text, {"reason": reason}, process.rank, pid=core.pid, source=core.path)
