"""A full or an empty pipe, and the processes at its other end."""

import os
from collections import defaultdict
from collections.abc import Sequence

from hangdog.capture import procfs
from hangdog.capture.view import ProcessView
from hangdog.capture.waits.descriptors import Descriptor, argument_of, open_in
from hangdog.capture.waits.owners import main_threads
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

_WRITES, _READS = ("write", "writev"), ("read", "readv")
_REASON = "no other process in this dump has the other end"


def pipe_waits(views: Sequence[ProcessView], *, contended: bool) -> list[Wait]:
    """Idle threads read pipes all day, so readers count only beside a writer that is blocked, or
    when a lock between processes is `contended`.
    """
    inside = {view.process.pid: view for view in views if view.live and view.process.pid}
    blocked = _blocked(views, _WRITES) if len(inside) > 1 else []
    if not (blocked or (contended and len(inside) > 1)):
        return []
    blocked += _blocked(views, _READS)
    ends: dict[str, list[Descriptor]] = defaultdict(list)
    for descriptor in open_in(inside) if blocked else ():
        ends[descriptor.path()].append(descriptor)
    waits = []
    for thread, pipe in blocked:
        writes = thread.syscall in _WRITES
        pids = {end.pid for end in ends[pipe] if _is_write_end(end) != writes}
        if pids - {thread.pid}:
            holders = main_threads(inside[pid] for pid in sorted(pids))
            wait = Wait(thread.id, "pipe", pipe, holders, "inferred", _REASON, shared=True)
            wait.mode = "write" if writes else "read"
            waits.append(wait)
    return waits


def _blocked(views: Sequence[ProcessView], calls: tuple[str, ...]) -> list[tuple[Thread, str]]:
    found = (
        (thread, argument_of(thread, view.syscalls[tid]).path())
        for view in views
        for tid, thread in view.threads.items()
        if view.live and thread.syscall in calls and tid in view.syscalls
    )
    return [(thread, path) for thread, path in found if path.startswith("pipe:")]


def _is_write_end(descriptor: Descriptor) -> bool:
    return bool((procfs.number(descriptor.info, "flags", 8) or 0) & os.O_WRONLY)
