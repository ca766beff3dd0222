"""Who waits for what, and who holds it, read from the locks themselves."""

from collections.abc import Sequence

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import confirm
from hangdog.capture.waits.edges import read_edges
from hangdog.capture.waits.futex import time_left
from hangdog.capture.waits.pipes import pipe_waits
from hangdog.model.waits import PROCESS_WAITS, THREAD_LOCKS, Wait

_HELD = THREAD_LOCKS | PROCESS_WAITS


def read_waits(views: Sequence[ProcessView]) -> list[Wait]:
    """One edge for each thread that sleeps on a futex, a file lock, a child or a pipe.

    Threads need not be unwound. Without frames, only the locks that prove themselves by their
    contents are named (mutexes, write-locked rwlocks, stdio, joins, the GIL); the rest are "futex".
    """
    edges = [
        read_edges(view, filter(view.threads.__contains__, view.syscalls), views) for view in views
    ]
    held = [
        {
            tid: wait
            for tid, wait in waits.items()
            if wait.kind in _HELD or wait.holders or wait.abandoned
        }
        for waits in edges
    ]
    _confirm(views, held)
    for view, waits in zip(views, held, strict=True):
        for tid, wait in waits.items():
            wait.time_left = time_left(view, view.syscalls[tid]) if wait.timed else None
    contended = any(wait.shared for waits in held for wait in waits.values())
    return [w for waits in edges for w in waits.values()] + pipe_waits(views, contended=contended)


def _confirm(views: Sequence[ProcessView], edges: list[dict[int, Wait]]) -> None:
    pairs = list(zip(views, edges, strict=True))
    before = [_look(view, waits) for view, waits in pairs]
    again = [read_edges(view, waits, views) if view.live else waits for view, waits in pairs]
    for (view, waits), first, second in zip(pairs, before, again, strict=True):
        after = _look(view, waits)
        for tid, wait in waits.items():
            lay_still = first[tid] is not None and first[tid] == after[tid]
            wait.confirmed = lay_still and second.get(tid) == wait


def _look(view: ProcessView, waits: dict[int, Wait]) -> dict[int, bytes | None]:
    if not view.live:  # a core is one moment already
        return dict.fromkeys(waits, b"")
    return {
        tid: confirm.look(view.threads[tid], view.syscalls[tid], wait.kind)
        for tid, wait in waits.items()
    }
