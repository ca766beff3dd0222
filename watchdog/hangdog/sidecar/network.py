"""Finds the threads that sleep on a connection to some other service."""

import struct
from collections.abc import Iterable, Iterator

from hangdog.capture import procfs, tcp
from hangdog.model.threads import Thread
from hangdog.sidecar import proc

_ON_A_DESCRIPTOR = frozenset(
    {"read", "readv", "recvfrom", "recvmsg", "write", "writev", "sendto", "sendmsg", "connect"}
)
_POLLS = frozenset({"poll", "ppoll"})
_POLLED = struct.Struct("i4x")  # struct pollfd
# A client polls its one connection, and perhaps a pipe to be woken by. More is an event loop.
_MOST_POLLED = 2


def sleepers_on_network(threads: Iterable[Thread]) -> set[int]:
    found = set()
    outgoing: dict[int, set[int]] = {}
    for thread in threads:
        if thread.pid and thread.tid:
            for inode in _sockets(thread.pid, thread.tid, thread.syscall):
                if thread.pid not in outgoing:
                    outgoing[thread.pid] = tcp.outgoing(tcp.table(thread.pid))
                if inode in outgoing[thread.pid]:
                    found.add(thread.tid)
    return found


def _sockets(pid: int, tid: int, syscall: str | None) -> Iterator[int]:
    if syscall not in _ON_A_DESCRIPTOR | _POLLS:
        return
    call = proc.call_of(f"/proc/{pid}/task/{tid}")
    if call is None:
        return
    descriptors = [call.args[0]]
    if syscall in _POLLS:
        size = call.args[1] * _POLLED.size if call.args[1] <= _MOST_POLLED else 0
        descriptors = [fd for (fd,) in _POLLED.iter_unpack(proc.peek(tid, call.args[0], size))]
    for descriptor in descriptors:
        link = procfs.link(f"/proc/{pid}/fd/{descriptor}")
        if link.startswith("socket:["):
            yield int(link[len("socket:[") : -1])
