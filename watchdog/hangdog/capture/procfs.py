"""Reads /proc, where any file may vanish at any moment."""

import os
from collections import namedtuple

# `state` is the kernel's letter; `started` is in clock ticks since the boot.
Stat = namedtuple("Stat", "name state parent flags threads started resident_pages stack")

PF_KTHREAD = 0x200000  # in `flags`
TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")


def read(path: str) -> bytes:
    """The whole file, or nothing if it is gone or closed to us."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def read_line(path: str) -> bytes:
    """Like `read`, in half the time, for the one-line files that are read for every thread."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1024)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def parse_stat(line: bytes) -> Stat | None:
    # The name may hold spaces and parentheses.
    head, _, tail = line.rpartition(b") ")
    fields = tail.split(b" ", 26)
    if len(fields) < 26:
        return None
    return Stat(
        text(head.partition(b"(")[2]),
        fields[0],
        int(fields[1]),
        int(fields[6]),
        int(fields[17]),
        int(fields[19]),
        int(fields[21]),
        int(fields[25]),
    )


def stat(folder: str) -> Stat | None:
    return parse_stat(read_line(f"{folder}/stat"))


def is_alive(folder: str) -> bool:
    """False for a thread that is gone, or has exited and not been collected."""
    found = stat(folder)
    return found is not None and found.state not in b"ZX"


def numbers(path: str, key: str, base: int = 10) -> list[int]:
    """The values on the `key:` line of a file such as `status` or `io`."""
    line = (b"\n" + read(path)).partition(f"\n{key}:".encode())[2].partition(b"\n")[0]
    return [int(word, base) for word in line.split()]


def number(path: str, key: str, base: int = 10) -> int | None:
    return next(iter(numbers(path, key, base)), None)


def link(path: str) -> str:
    try:
        return text(os.readlink(os.fsencode(path)))
    except OSError:
        return ""


def numbered(folder: str = "/proc") -> list[int]:
    """The pids, tids or descriptors in a folder."""
    try:
        return list(map(int, filter(str.isdigit, os.listdir(folder))))
    except OSError:
        return []


def thread_ids(pid: int) -> list[int]:
    return numbered(f"/proc/{pid}/task")


def call_words(folder: str) -> tuple[int, ...]:
    """The number, six arguments, sp and pc of the call in which a thread sleeps; else nothing."""
    words = read_line(f"{folder}/syscall").split()
    return tuple(int(word, 0) for word in words) if len(words) == 9 else ()


def live_folder(pid: int) -> str | None:
    """The folder to read a process's memory through. A leader that has exited shows none."""
    if is_alive(f"/proc/{pid}/task/{pid}"):
        return f"/proc/{pid}"
    return next(filter(is_alive, (f"/proc/{pid}/task/{tid}" for tid in thread_ids(pid))), None)
