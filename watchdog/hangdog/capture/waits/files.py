"""flock, fcntl and open-file-description locks, from the descriptors that hold them.

/proc/locks is of less use: it names the process that took a lock, which may have handed it on and
exited.
"""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hangdog.capture import procfs
from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.view import ProcessView, Syscall
from hangdog.capture.waits import layout
from hangdog.capture.waits.descriptors import Descriptor, argument_of, open_in
from hangdog.capture.waits.memory import fields
from hangdog.capture.waits.owners import main_threads
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

_END = 1 << 63
_STYLES = {layout.F_SETLKW: "POSIX", layout.F_OFD_SETLKW: "OFDLCK"}


class _Claim(NamedTuple):
    """A lock that is held or asked for. Both ends of the range are part of it."""

    style: str  # FLOCK, POSIX or OFDLCK, as the kernel prints it
    write: bool
    first: int = 0
    last: int = _END

    def conflicts(self, other: "_Claim") -> bool:
        comparable = (self.style == "FLOCK") == (other.style == "FLOCK")
        overlap = self.first <= other.last and other.first <= self.last
        return comparable and overlap and (self.write or other.write)


def file_wait(
    view: ProcessView, thread: Thread, call: Syscall, views: Sequence[ProcessView]
) -> Wait | None:
    descriptor = argument_of(thread, call)
    if not (claim := _wanted(view, call, descriptor)):
        return None
    resource = descriptor.path() if view.live else f"descriptor {descriptor.number}"
    wait = Wait(thread.id, "flock" if claim.style == "FLOCK" else "fcntl", resource)
    wait.mode, wait.shared = "write" if claim.write else "read", True
    if view.live:
        _name_holders(wait, descriptor, claim, views)
    else:
        wait.reason = "a core file does not record who holds a file lock"
    return wait


def _wanted(view: ProcessView, call: Syscall, descriptor: Descriptor) -> _Claim | None:
    command = call.args[1] & layout.INT_MASK
    if SYSCALL_NAMES[call.number] == "flock":
        return _Claim("FLOCK", write=not command & layout.LOCK_SH)
    style = _STYLES.get(command)
    if not style or not (request := fields(view, call.args[2], layout.FILE_LOCK)):
        return None
    kind, whence, start, length = request
    if whence == os.SEEK_END:  # the file's size is not known, so take all of it
        return _Claim(style, kind != layout.F_RDLCK)
    if whence == os.SEEK_CUR and view.live:
        start += procfs.number(descriptor.info, "pos") or 0
    first, last = (start + length, start - 1) if length < 0 else (start, start + length - 1)
    return _Claim(style, kind != layout.F_RDLCK, first, last if length else _END)


def _name_holders(wait: Wait, own: Descriptor, claim: _Claim, views: Sequence[ProcessView]) -> None:
    inside = {view.process.pid: view for view in views if view.process.pid}
    found = list(_in_the_way(own, claim, list(inside)))
    if not any(pid == taker for pid, taker in found):
        found += _in_the_way(own, claim, [pid for pid in procfs.numbered() if pid not in inside])
    # A child inherits the descriptor, but while the process that took the lock has it too, that
    # is the one to look at.
    keepers = {pid for pid, taker in found if pid == taker}
    pids = sorted({pid for pid, taker in found if pid == taker or taker not in keepers})
    wait.holders = main_threads(inside[pid] for pid in pids if pid in inside)
    wait.recorded_holder = next((pid for pid in pids if pid not in inside), None)
    if wait.recorded_holder:
        wait.reason = f"pid {wait.recorded_holder} holds it, outside this dump"
    elif not pids:
        wait.reason = "no process that we may read holds it; it may be in another container or host"


def _in_the_way(own: Descriptor, claim: _Claim, pids: list[int]) -> Iterator[tuple[int, int]]:
    """For each conflicting lock, a process that has its descriptor and the one that took it."""
    for other in _same_file(own, pids):
        for held, taker in _held(other):
            # A POSIX lock belongs to a process, the others to an open file.
            same_owner = other.pid == own.pid and (
                held.style == "POSIX" or other.number == own.number
            )
            if held.conflicts(claim) and not (same_owner and held.style == claim.style):
                yield other.pid, taker


def _same_file(own: Descriptor, pids: list[int]) -> Iterator[Descriptor]:
    """By inode and name: the folder may differ in another mount namespace."""
    path, inode = own.path(), procfs.number(own.info, "ino")  # no inode before Linux 5.14
    ending = f"/{os.path.basename(path)}" if inode else path
    for other in open_in(pids) if path else ():
        if other.path().endswith(ending) and procfs.number(other.info, "ino") == inode:
            yield other


def _held(descriptor: Descriptor) -> Iterator[tuple[_Claim, int]]:
    """Linux 6.1, fs/locks.c: `lock:  1: POSIX  ADVISORY  WRITE 4711 fe:00:1234 0 EOF`."""
    for words in map(str.split, procfs.text(procfs.read(descriptor.info)).splitlines()):
        if len(words) == 9 and words[0] == "lock:" and words[2] in ("FLOCK", *_STYLES.values()):
            _, _, style, _, mode, taker, _, first, last = words
            end = _END if last == "EOF" else int(last)
            yield _Claim(style, mode == "WRITE", int(first), end), int(taker)
