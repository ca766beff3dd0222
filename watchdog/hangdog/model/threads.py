"""Processes, their threads and their stacks."""

from typing import Literal

from msgspec import Struct

# "blocked" is an uninterruptible sleep in the kernel; "traced" is held by a debugger.
ThreadState = Literal["running", "sleeping", "blocked", "stopped", "traced", "frozen", "exited"]

# What several samples show together:
#   still     it never ran, or woke too rarely to matter
#   polling   it sleeps and wakes, always in the same place
#   spinning  it burns CPU, always in the same place
#   moving    it was seen in different places
Motion = Literal["still", "polling", "spinning", "moving"]

# "outgoing" is TCP to a server. "local" is a Unix socket with no name: a client's, or of a pair.
Connection = Literal["outgoing", "local"]


class Frame(Struct, frozen=True, gc=False, cache_hash=True):
    function: str | None = None  # demangled; None where the library has no name for it
    module: str | None = None  # the file's base name, by its soname where it has one
    offset: int | None = None  # of `address` within the module
    address: int | None = None  # the program counter, or in a caller the return address
    build_id: str | None = None
    inferred: bool = False  # found by scanning the stack, not by an unwind rule
    entry: int | None = None  # the address at which its function starts, even a nameless one


class PythonFrame(Struct, frozen=True, gc=False, cache_hash=True):
    function: str | None = None
    file: str | None = None
    line: int | None = None


class Thread(Struct, gc=False):
    id: str  # unique in a report; the same in every sample of the same thread
    process: str  # Process.id
    pid: int | None = None  # pid and tid are as the reader's own `ps` shows them
    tid: int | None = None
    name: str | None = None
    rank: int | None = None  # its own (`rank-N`), else its process's
    state: ThreadState | None = None
    syscall: str | None = None  # the one it sleeps in, by name
    kernel_function: str | None = None  # where a blocked thread sleeps in the kernel
    cpu_ns: int | None = None
    wakeups: int | None = None  # how often it has been put on a CPU
    holds_gil: bool | None = None
    frames: tuple[Frame, ...] = ()  # innermost first
    python_frames: tuple[PythonFrame, ...] = ()  # innermost first
    frame_digests: tuple[int, ...] = ()  # of each frame's contents; never in a report
    was_stopped: bool = False  # by hangdog, for a moment, to read its frames
    left_cuda: bool = False  # the CUDA call in `frames` was seen to return
    connection: Connection | None = None  # the socket on which a lock's holder sleeps
    truncated: str | None = None  # why `frames` stops short of the thread's start
    motion: Motion | None = None  # set by the diagnosis; None with one sample


class Library(Struct, frozen=True, gc=False):
    module: str  # as in Frame.module
    path: str | None = None
    build_id: str | None = None
    deleted: bool = False


class Process(Struct):
    id: str  # unique in a report; the same in every sample of the same process
    pid: int | None = None
    parent: str | None = None  # Process.id
    host: str | None = None
    name: str | None = None
    rank: int | None = None
    command: list[str] = []  # secrets masked
    environment: dict[str, str] = {}  # allow-listed variables only
    libraries: list[Library] = []
    age: float | None = None  # seconds since it started
    io_bytes: int | None = None  # read and written so far
    resident_bytes: int | None = None
