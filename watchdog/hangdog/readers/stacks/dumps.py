"""What the stack formats read into: a Dump is one tool's one look at one process."""

from msgspec import Struct

from hangdog.model.threads import Frame, PythonFrame, ThreadState


class Stack(Struct, gc=False):
    label: str | None = None  # the tool's own name for the thread; None without a header
    tid: int | None = None
    pthread: int | None = None  # its pthread_t, by which some tools know it
    name: str | None = None
    rank: int | None = None  # from a heading above it
    state: ThreadState | None = None
    holds_gil: bool | None = None
    frames: list[Frame] = []  # innermost first
    python_frames: list[PythonFrame] = []  # innermost first
    lock: int | None = None  # the address of what it waits for, where arguments show it
    joins: int | None = None  # the tid that it waits for, likewise
    truncated: str | None = None
    listed: bool = False  # among all threads, as against selected by hand

    def depth(self) -> int:
        return len(self.frames) + len(self.python_frames)


class Dump(Struct):
    tool: str
    source: str | None = None
    writer: str = ""
    time: float | None = None
    pid: int | None = None
    host: str | None = None
    rank: int | None = None
    parent_pid: int | None = None
    command: list[str] = []  # secrets masked
    stacks: list[Stack] = []
    owners: dict[int, int] = {}  # by a lock's address: the tid that was printed as its owner
