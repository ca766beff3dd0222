"""What a decoder is given, and what it answers."""

from typing import Literal, NamedTuple

from hangdog.capture.view import ProcessView, Syscall
from hangdog.capture.waits.futex import Futex
from hangdog.capture.waits.site import Site
from hangdog.model.threads import Thread
from hangdog.model.waits import Evidence, WaitKind


class Sleeper(NamedTuple):
    view: ProcessView
    thread: Thread
    call: Syscall
    futex: Futex
    site: Site

    def sleeps_within(self, module: str, symbol: str) -> bool:
        start, size = self.view.symbol(module, symbol) or (0, 0)
        return start <= self.futex.address < start + size


class Lock(NamedTuple):
    kind: WaitKind
    address: int
    owner: int | None = None  # the id that it records, in the owner's own PID namespace
    shared: bool = False  # the owner may be in another process
    mode: Literal["read", "write"] | None = None
    reason: str | None = None  # why it names no owner, or why it is inferred
    evidence: Evidence = "observed"
    readers: int = 0  # how many hold it for reading
    handovers: int | None = None
