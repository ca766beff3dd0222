"""Whether a lock's holder sleeps on a connection, where it may be waiting for a reply."""

from functools import cache

from hangdog.capture import procfs, tcp
from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout
from hangdog.capture.waits.descriptors import argument_of
from hangdog.capture.waits.memory import number
from hangdog.model.threads import Thread

# Linux 6.1, net/unix/af_unix.c: the type SOCK_STREAM, the state SS_CONNECTED, and then no path.
_UNNAMED_STREAM = b" 0001 03 %5d\n"


def note_connections(view: ProcessView, holders: list[Thread]) -> None:
    pid = view.process.pid or 0
    outgoing = cache(lambda: tcp.outgoing(tcp.table(pid)))
    local = cache(lambda: procfs.read(f"/proc/{pid}/net/unix"))
    for thread in holders:
        if (inode := _socket(view, thread)) is None:
            continue
        if _UNNAMED_STREAM % inode in local():
            thread.connection = "local"
        elif inode in outgoing():
            thread.connection = "outgoing"


def _socket(view: ProcessView, thread: Thread) -> int | None:
    """The inode of the one socket that it waits on."""
    call = view.syscalls[thread.tid or 0]
    descriptor = argument_of(thread, call)
    if thread.syscall in ("poll", "ppoll"):
        polled = number(view, call.args[0]) if call.args[1] & layout.INT_MASK == 1 else None
        if polled is None:
            return None
        descriptor = descriptor._replace(number=polled)
    kind, _, inode = descriptor.path().partition(":[")
    return int(inode[:-1]) if kind == "socket" else None
