"""One reading of what some threads wait for. Each lock is read once, however long its queue.

The readers of rare waits are imported on first use, to keep a cold dump quick.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.view import ProcessView
from hangdog.capture.waits.children import child_wait
from hangdog.capture.waits.decode import decode
from hangdog.capture.waits.futex import Futex, futex_of
from hangdog.capture.waits.owners import name_owner, note_fork
from hangdog.capture.waits.site import Site, site_of
from hangdog.capture.waits.sleeper import Lock, Sleeper
from hangdog.model.threads import Frame
from hangdog.model.waits import THREAD_LOCKS, Wait, is_plain_acquire


def read_edges(
    view: ProcessView, tids: Iterable[int], views: Sequence[ProcessView]
) -> dict[int, Wait]:
    """The waits of these threads of `view`, by tid."""
    waits = {}
    futexes = {}
    for tid in tids:
        if futex := futex_of(view.syscalls[tid]):
            futexes[tid] = futex
        elif wait := _process_wait(view, tid, views):
            waits[tid] = wait
    waits.update(_futex_waits(view, futexes, views))
    return waits


def _process_wait(view: ProcessView, tid: int, views: Sequence[ProcessView]) -> Wait | None:
    thread, call = view.threads[tid], view.syscalls[tid]
    name = SYSCALL_NAMES.get(call.number)
    if name in ("flock", "fcntl"):
        from hangdog.capture.waits.files import file_wait

        return file_wait(view, thread, call, views)
    return child_wait(view, thread, call, views) if name in ("wait4", "waitid") else None


def _futex_waits(
    view: ProcessView, futexes: dict[int, Futex], views: Sequence[ProcessView]
) -> Iterator[tuple[int, Wait]]:
    locks = [(decode(sleeper), sleeper, tids) for sleeper, tids in _alike(view, futexes)]
    queues: dict[int, set[int]] = defaultdict(set)
    for lock, _, tids in locks:
        queues[lock.address].update(tids)
    known: dict[Lock, Wait] = {}
    for lock, sleeper, tids in locks:
        if lock not in known:
            known[lock] = _wait(lock, sleeper, queues[lock.address], views)
        timed = sleeper.futex.timed and lock.kind != "gil"  # that one only wakes to ask again
        module = sleeper.site.caller.module if sleeper.site.caller else None
        for tid in tids:
            yield tid, replace(known[lock], waiter=view.threads[tid].id, timed=timed, module=module)


def _alike(view: ProcessView, futexes: dict[int, Futex]) -> Iterable[tuple[Sleeper, list[int]]]:
    """Threads that sleep on the same word from the same place, with the first to speak for all."""
    sites: dict[tuple[int, tuple[Frame, ...]], Site] = {}
    groups: dict[tuple[Futex, Site], tuple[Sleeper, list[int]]] = {}
    for tid, futex in futexes.items():
        thread, call = view.threads[tid], view.syscalls[tid]
        place = call.pc, thread.frames
        site = sites.get(place) or sites.setdefault(place, site_of(view, *place))
        if (futex, site) not in groups:
            groups[futex, site] = Sleeper(view, thread, call, futex, site), []
        groups[futex, site][1].append(tid)
    return groups.values()


def _wait(lock: Lock, sleeper: Sleeper, queue: set[int], views: Sequence[ProcessView]) -> Wait:
    wait = Wait("", lock.kind, hex(lock.address), [], lock.evidence, lock.reason, mode=lock.mode)
    wait.handovers, wait.readers = lock.handovers, lock.readers or None
    # libstdc++ never marks its futexes private.
    wait.shared = not sleeper.futex.private and lock.kind not in ("join", "static-init")
    if lock.owner:
        waits_for_itself = sleeper.view.outer_tid(lock.owner) in queue
        name_owner(wait, lock, sleeper.view, views, waits_for_itself=waits_for_itself)
        if lock.kind == "mutex" and (waits_for_itself or wait.abandoned == "exited"):
            from hangdog.capture.waits.unlockers import unlockers

            wait.unlockers = unlockers(sleeper.view, lock.address, queue)
    elif lock.kind in THREAD_LOCKS:
        from hangdog.capture.waits.suspects import infer_holder

        infer_holder(wait, lock, sleeper, queue)
        note_fork(wait, sleeper.view)
    elif lock.kind == "python-lock" and _acquires_for_ever(sleeper):
        note_fork(wait, sleeper.view)
    return wait


def _acquires_for_ever(sleeper: Sleeper) -> bool:
    return not sleeper.futex.timed and is_plain_acquire(sleeper.thread)
