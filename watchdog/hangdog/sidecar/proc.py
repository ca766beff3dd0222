"""Small reads of /proc. Each is empty once its subject is gone, or if it is closed to us."""

import os

from hangdog.capture import procfs
from hangdog.capture.view import Syscall


def command_line(pid: int) -> str:
    return procfs.text(procfs.read(f"/proc/{pid}/cmdline").rstrip(b"\0 ").replace(b"\0", b" "))


def count_of_tasks() -> bytes:
    """Of the whole machine."""
    return procfs.read_line("/proc/loadavg").partition(b"/")[2].partition(b" ")[0]


def peek(tid: int, address: int, size: int) -> bytes:
    """All of these bytes of a thread's memory, or none."""
    try:
        with open(f"/proc/{tid}/mem", "rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), size, address)
    except (OSError, OverflowError):
        return b""
    return data if len(data) == size else b""


def call_of(folder: str) -> Syscall | None:
    """None unless the thread sleeps in a call."""
    words = procfs.call_words(folder)
    return Syscall(words[0], words[1:7], *words[7:]) if words else None
