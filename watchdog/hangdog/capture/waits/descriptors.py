"""A live process's open files, without touching the files: one may lie on a dead mount."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hangdog.capture import procfs
from hangdog.capture.view import Syscall
from hangdog.capture.waits import layout
from hangdog.model.threads import Thread


class Descriptor(NamedTuple):
    pid: int
    folder: str  # in /proc, of a living thread of the process
    number: int

    @property
    def info(self) -> str:
        return f"{self.folder}/fdinfo/{self.number}"

    def path(self) -> str:
        return procfs.link(f"{self.folder}/fd/{self.number}")


def argument_of(thread: Thread, call: Syscall) -> Descriptor:
    folder = f"/proc/{thread.pid}/task/{thread.tid}"
    return Descriptor(thread.pid or 0, folder, call.args[0] & layout.INT_MASK)


def open_in(pids: Iterable[int]) -> Iterator[Descriptor]:
    for pid in pids:
        if folder := procfs.live_folder(pid):
            yield from (Descriptor(pid, folder, n) for n in procfs.numbered(f"{folder}/fd"))
