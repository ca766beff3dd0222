"""Small reads of /proc. Each is empty once its subject is gone, or if it is closed to us."""

import os

from hangdog.capture import procfs
from hangdog.capture.view import Syscall

_WORDS_OF_A_CALL = 9


def command_line(pid: int) -> str:
    return procfs.text(procfs.read(f"/proc/{pid}/cmdline").rstrip(b"\0 ").replace(b"\0", b" "))


def count_of_tasks() -> bytes:
    """Of the whole machine."""
    return procfs.read_line("/proc/loadavg").partition(b"/")[2].partition(b" ")[0]


def link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def peek(tid: int, address: int, size: int) -> bytes:
    """All of these bytes of a thread's memory, or none."""
    try:
        with open(f"/proc/{tid}/mem", "rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), size, address)
    except (OSError, OverflowError):
        return b""
    return data if len(data) == size else b""


def parse_call(line: bytes) -> Syscall | None:
    """Of a thread's `syscall` file. None unless the thread sleeps in a call."""
    words = line.split()
    if len(words) != _WORDS_OF_A_CALL:
        return None
    number, *args, sp, pc = [int(word, 0) for word in words]
    return Syscall(number, tuple(args), sp, pc)
