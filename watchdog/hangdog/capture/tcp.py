"""The TCP sockets of a process's network namespace."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hangdog.capture import procfs

ESTABLISHED, CLOSE_WAIT, LISTEN = b"01", b"08", b"0A"
# Linux 6.1, Documentation/networking/proc_net_tcp.rst. Most rows of a busy server are TIME_WAIT.
_ROW = re.compile(rb": \w+:(\w{4}) (\w+):(\w{4}) (0[128A]) \w+:(\w+) \S+ \w+ +\d+ +\d+ (\d+)")
_IN_USE = re.compile(rb"TCP6?: inuse (\d+)")
_FAMILIES = ("", "6")


class Socket(NamedTuple):
    port: int
    peer: tuple[bytes, int]
    state: bytes
    unread: int  # bytes; the peer's FIN counts as one
    inode: int  # 0 until it is accepted


def in_use(pid: int) -> tuple[int | None, ...]:
    """How many there are of IPv4 and of IPv6, where the kernel says."""
    pages = (procfs.read_line(f"/proc/{pid}/net/sockstat{family}") for family in _FAMILIES)
    return tuple(int(found[1]) if (found := _IN_USE.search(page)) else None for page in pages)


def table(pid: int) -> list[Socket]:
    """Slow: for each family the kernel walks a hash table that is sized for the whole machine."""
    used = zip(_FAMILIES, in_use(pid), strict=True)
    rows = b"".join(procfs.read(f"/proc/{pid}/net/tcp{family}") for family, n in used if n != 0)
    return [
        Socket(int(port, 16), (peer, int(peer_port, 16)), state, int(unread, 16), int(inode))
        for port, peer, peer_port, state, unread, inode in _ROW.findall(rows)
    ]


def outgoing(sockets: Iterable[Socket]) -> set[int]:
    """The inodes of those that were connected, and not accepted."""
    sockets = list(sockets)
    served = {socket.port for socket in sockets if socket.state == LISTEN}
    return {socket.inode for socket in sockets if socket.port not in served}
