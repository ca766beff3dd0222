"""What /proc says of who is there. Each answer is empty once its subject is gone."""

import re

from hangdog.capture import procfs
from hangdog.capture.view import Mapping
from hangdog.capture.waits import layout


def ids(pid: int, tid: int) -> list[int]:
    """A living thread's id in each PID namespace, from ours to its own."""
    folder = f"/proc/{pid}/task/{tid}"
    if not procfs.is_alive(folder):
        return []
    return procfs.numbers(f"{folder}/status", "NSpid") or [tid]


def thread_called(pid: int, inner_tid: int, among: list[int] | None = None) -> int | None:
    """The living thread of a process that its own PID namespace calls `inner_tid`."""
    tids = procfs.thread_ids(pid) if among is None else among
    return next((tid for tid in tids if ids(pid, tid)[-1:] == [inner_tid]), None)


def forked_from(pid: int) -> int | None:
    """The parent of a process that has not called exec since its fork."""
    stat = procfs.stat(f"/proc/{pid}/task/{pid}")
    return int(stat.parent) if stat and stat.flags & layout.PF_FORKNOEXEC else None


def maps(pid: int, memory: Mapping) -> bool | None:
    """Whether the process maps the same file or shared memory; None if we may not look."""
    folder = procfs.live_folder(pid)
    if not folder:
        return False
    text = procfs.read(f"{folder}/maps")
    if text:
        return f" {memory.device} {memory.inode} ".encode() in text
    return False if (stat := procfs.stat(folder)) and stat.flags & procfs.PF_KTHREAD else None


def is_shared_unseen(memory: Mapping) -> bool:
    """Whether a process that we cannot see or read has the same pages mapped.

    Each sharer of a page is charged an equal part of it (`Pss`), so the parts then do not add up.
    """
    name = re.escape(f" {memory.device} {memory.inode} ").encode()
    entry = re.compile(rb"(?s)%s.*?\nRss: +(\d+) kB\nPss: +(\d+)" % name)
    sizes = [
        (int(resident), int(part))
        for pid in procfs.numbered()
        if maps(pid, memory)
        for resident, part in entry.findall(procfs.read(f"{procfs.live_folder(pid)}/smaps"))
        if int(resident)
    ]
    # Each part is rounded down to a whole kB.
    return bool(sizes) and sum(part + 1 for _, part in sizes) <= max(sizes)[0]
