"""What the wait decoders may ask of a process, whether it is live or a core file."""

from typing import NamedTuple, Protocol

from hangdog.model.threads import Process, Thread


class Syscall(NamedTuple):
    number: int
    args: tuple[int, ...]  # always six
    sp: int
    pc: int


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str  # as in /proc/PID/maps: "rw-s"
    offset: int
    device: str
    inode: int
    path: str


class ProcessView(Protocol):
    """One process at one sample, with its sleeping threads already unwound."""

    live: bool
    process: Process
    threads: dict[int, Thread]  # by tid, as the reader's own `ps` shows it
    syscalls: dict[int, Syscall]  # by tid, for the threads that sleep in one

    def read(self, address: int, size: int) -> bytes:
        """The target's memory as it is now; fewer bytes, or none, where it cannot be read."""

    def mapping_at(self, address: int) -> Mapping | None: ...

    def symbol(self, module_prefix: str, name: str) -> tuple[int, int] | None:
        """Address and size of a symbol in the first module whose name starts with the prefix."""

    def lazy_import(self, code: int, slot: int) -> str | None:
        """The function that the loader will put into a GOT slot of the module that has `code`."""

    def outer_tid(self, inner_tid: int) -> int | None:
        """The tid of the thread that the target's own PID namespace calls `inner_tid`."""
