"""Proof that a waiter lay still while its lock was read.

A scan is not atomic: among healthy, busy threads it often shows a cycle or a vanished holder.
But if the locks are read between two looks at all their waiters, and none of those has run, then
the edges all held at one moment.
"""

import time

from hangdog.capture import procfs
from hangdog.capture.view import Syscall
from hangdog.model.threads import Thread
from hangdog.model.waits import WaitKind

_GIL_TRIES = 5
_GIL_SIZE = 256  # its condition variables and their mutexes lie within this


def look(thread: Thread, call: Syscall, kind: WaitKind) -> bytes | None:
    """A value that changes whenever the thread runs; None if it no longer sleeps in `call`."""
    if kind == "gil":
        return b"" if _wants_gil(thread, call) else None
    counters = procfs.read_line(f"/proc/{thread.pid}/task/{thread.tid}/schedstat")
    if thread.cpu_ns and counters.startswith(b"%d " % thread.cpu_ns):
        return counters  # it has not run since `call` was read
    words = _syscall(thread)
    # The number is left out: it changes when another tracer stops a timed sleep.
    return counters if words[1:] == (*call.args, call.sp, call.pc) else None


def _wants_gil(thread: Thread, call: Syscall) -> bool:
    """A thread that waits for the GIL wakes all the time, so the GIL's own count must serve."""
    for _ in range(_GIL_TRIES):
        if words := _syscall(thread):
            return words[0] == call.number and abs(words[1] - call.args[0]) < _GIL_SIZE
        time.sleep(0.0005)
    return False


def _syscall(thread: Thread) -> tuple[int, ...]:
    return procfs.call_words(f"/proc/{thread.pid}/task/{thread.tid}")
