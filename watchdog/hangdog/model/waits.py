"""One edge of the wait graph."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from hangdog.model.threads import Thread

# "observed" is read from the lock or the kernel. Anything else is "inferred", with its reason.
Evidence = Literal["observed", "inferred"]

WaitKind = Literal[
    # These have a holder, though not all of them record it.
    "mutex",
    "rwlock",
    "once",
    "static-init",
    "stdio",
    "malloc",
    "loader",
    "gil",
    "flock",
    "fcntl",
    # These wait for a thread or a process to end.
    "join",
    "waitpid",
    # For the process at the other end to read, write or close it.
    "pipe",
    # These have no holder, and healthy threads idle in them.
    "condvar",
    "semaphore",
    "barrier",
    "python-lock",
    "futex",
    # The diagnosis infers these.
    "gpu",
    "collective",
]

# The kinds that some thread must let go of, and those that belong to a whole process.
THREAD_LOCKS = frozenset(
    {"mutex", "rwlock", "once", "static-init", "stdio", "malloc", "loader", "gil"}
)
PROCESS_WAITS = frozenset({"flock", "fcntl", "waitpid", "pipe"})


class Wait(Struct, gc=False):
    waiter: str  # Thread.id
    kind: WaitKind
    resource: str | None = None  # a lock's address in hex, a file's path, "GPU 2"
    holders: list[str] = []  # Thread.id, a process by its main thread; empty when not known
    evidence: Evidence = "observed"
    reason: str | None = None  # why it is inferred, or why no holder is known
    mode: Literal["read", "write"] | None = None
    readers: int | None = None  # how many hold an rwlock for reading
    shared: bool = False  # other processes can reach it
    timed: bool = False  # the waiter gives up by itself
    time_left: float | None = None  # seconds until it does
    handovers: int | None = None  # how often the lock has changed hands, where it counts that
    module: str | None = None  # the library or program whose code takes the lock
    confirmed: bool = False  # read again unchanged while the waiter did not run; or from a core
    abandoned: Literal["exited", "forked"] | None = None  # what became of a holder that is gone
    recorded_holder: int | None = None  # the id in the lock, where it is no thread of the report
    suspects: list[str] = []  # Thread.id of those who may hold it; always inferred
    unlockers: list[str] = []  # likewise, those about to unlock it in place of its holder


def has_holder(wait: Wait) -> bool:
    """Whether a thread or a process has what it waits for, recorded or not."""
    if wait.kind == "python-lock":  # only some of them do
        return bool(wait.holders or wait.abandoned)
    return wait.kind in THREAD_LOCKS or wait.kind in PROCESS_WAITS or wait.kind == "join"


def lock_holders(waits: Iterable[Wait]) -> set[str]:
    """The threads that have a lock. One that is joined, or stands for its process, has none."""
    locks = (wait for wait in waits if wait.kind in THREAD_LOCKS or wait.kind == "python-lock")
    return {holder for wait in locks for holder in wait.holders}


def is_plain_acquire(thread: Thread) -> bool:
    """Whether a "python-lock" is taken as a lock. Events, queues and joins use them too."""
    top = thread.python_frames[0] if thread.python_frames else None
    return bool(top and not (top.file or "").endswith(("threading.py", "futures/thread.py")))
