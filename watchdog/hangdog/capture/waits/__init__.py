"""Who waits for what, and who holds it, read from the locks themselves."""

from collections.abc import Sequence

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import confirm
from hangdog.capture.waits.edges import read_edges
from hangdog.capture.waits.futex import time_left
from hangdog.capture.waits.pipes import pipe_waits
from hangdog.model.waits import Wait, has_holder, lock_holders

_INPUT = frozenset({"read", "readv", "recvfrom", "recvmsg", "poll", "ppoll"})


def read_waits(views: Sequence[ProcessView]) -> list[Wait]:
    """One edge for each thread that sleeps on a futex, a file lock, a child or a pipe.

    Threads need not be unwound. Without frames, only the locks that prove themselves by their
    contents are named (mutexes, write-locked rwlocks, stdio, joins, the GIL); the rest are "futex".
    """
    edges = [read_edges(view, _sleepers(view), views) for view in views]
    held = [(view, _with_holder(waits)) for view, waits in zip(views, edges, strict=True)]
    _confirm(held, views)
    for view, waits in held:
        for tid, wait in waits.items():
            wait.time_left = time_left(view, view.syscalls[tid]) if wait.timed else None
    _note_connections(views, lock_holders(w for _, waits in held for w in waits.values()))
    contended = any(wait.shared for _, waits in held for wait in waits.values())
    return [w for waits in edges for w in waits.values()] + pipe_waits(views, contended=contended)


def _note_connections(views: Sequence[ProcessView], holders: set[str]) -> None:
    for view in views if holders else ():
        threads = (view.threads[tid] for tid in _sleepers(view))
        if view.live and (found := [t for t in threads if t.syscall in _INPUT and t.id in holders]):
            from hangdog.capture.waits.connections import note_connections

            note_connections(view, found)


def _sleepers(view: ProcessView) -> list[int]:
    return [tid for tid in view.syscalls if tid in view.threads]


def _with_holder(waits: dict[int, Wait]) -> dict[int, Wait]:
    return {tid: wait for tid, wait in waits.items() if has_holder(wait)}


def _confirm(held: list[tuple[ProcessView, dict[int, Wait]]], views: Sequence[ProcessView]) -> None:
    """Each step is done for every process before the next begins: a cycle may span several."""
    before = [_look(view, waits) for view, waits in held]
    again = [read_edges(view, waits, views) if view.live else waits for view, waits in held]
    for (view, waits), first, second in zip(held, before, again, strict=True):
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
