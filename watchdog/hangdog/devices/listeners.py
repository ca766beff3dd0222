"""Listening TCP sockets and who has them open, from /proc."""

import contextlib
import os
import socket
import struct
from typing import NamedTuple

_LISTEN = "0A"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener(NamedTuple):
    host: str  # where to connect to
    port: int
    inode: int


def listeners() -> list[Listener]:
    """Those of our own network namespace."""
    found = []
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/self/net/{table}") as rows:
            for fields in map(str.split, rows):
                if fields[3] == _LISTEN:
                    address, port = fields[1].split(":")
                    found.append(Listener(_host(family, address), int(port, 16), int(fields[9])))
    return found


def socket_inodes(pid: int) -> set[int]:
    """Of the sockets that the process has open; none if we may not look."""
    inodes = set()
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                link = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                if link.startswith("socket:["):
                    inodes.add(int(link[len("socket:[") : -1]))
    return inodes


def _host(family: int, address: str) -> str:
    # The kernel prints each 32-bit word as a number of this machine.
    words = [int(address[start : start + 8], 16) for start in range(0, len(address), 8)]
    host = socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))
    return _LOOPBACK_FOR.get(host, host)
