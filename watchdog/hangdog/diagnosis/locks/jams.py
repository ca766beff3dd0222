"""Finds the locks that stay in the same hands, and follows each to the front of its jam."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.waits import THREAD_LOCKS, Wait

LOCKS = THREAD_LOCKS | {"python-lock"}


class Jam(NamedTuple):
    """A lock's queue, and the waits that lead on from its holder to the one at the front."""

    queue: list[Wait]
    path: list[Wait]

    @property
    def waits(self) -> list[Wait]:
        return [self.queue[0], *self.path]

    @property
    def last(self) -> Wait:
        return self.path[-1] if self.path else self.queue[0]


def jams(graph: Graph) -> Iterator[Iterator[Jam]]:
    """For each front, the jams behind it. The longest queue comes first, then the nearest."""
    queues = graph.queues(w for w in graph.edges.values() if w.waiter not in graph.settled)
    kept = [queue for queue in queues if _is_kept(graph, queue)]
    onward = {wait.waiter: wait for queue in kept for wait in queue}
    behind: dict[str, list[list[Wait]]] = defaultdict(list)
    fronts: dict[Hashable, list[list[Wait]]] = defaultdict(list)
    for queue in kept:
        first = queue[0]
        if _next(first, onward):
            behind[first.holders[0]].append(queue)
        elif not _is_known(graph, first):
            fronts[tuple(first.holders) or first.waiter].append(queue)
    for found in fronts.values():
        for queue in found:  # breadth first, as the list grows
            found += [other for wait in queue for other in behind.pop(wait.waiter, ())]
        starts = [queue for queue in found if _starts_a_stall(graph, queue[0])]
        yield (_jam(queue, onward) for queue in sorted(starts, key=len, reverse=True))


def _next(wait: Wait, onward: dict[str, Wait]) -> Wait | None:
    return onward.get(wait.holders[0]) if len(wait.holders) == 1 else None


def _jam(queue: list[Wait], onward: dict[str, Wait]) -> Jam:
    jam = Jam(queue, [])
    while following := _next(jam.last, onward):
        jam.path.append(following)
    return jam


def _is_known(graph: Graph, wait: Wait) -> bool:
    """Whether another finding already says why this wait lasts."""
    explained = graph.case.explained.intersection(wait.holders or [wait.waiter])
    return bool(wait.abandoned or explained or graph.settled.intersection(wait.holders))


def _starts_a_stall(graph: Graph, wait: Wait) -> bool:
    """Healthy programs join, reap and stand by on files for ever: those only extend a chain."""
    return graph.work_pending if wait.kind in ("flock", "fcntl") else wait.kind in LOCKS


def _is_kept(graph: Graph, queue: list[Wait]) -> bool:
    first = queue[0]
    if graph.seen_once(queue):
        return any(wait.confirmed or wait.evidence == "inferred" for wait in queue)
    lasting = [wait for wait in queue if graph.lasting(wait)]
    if not lasting or first.kind == "gil" or first.kind not in LOCKS:
        return bool(lasting)
    if first.holders and all(graph.threads[h].motion == "still" for h in first.holders):
        return True
    if first.holders and all(w.timed and graph.woke(graph.threads[w.waiter]) for w in lasting):
        # They wake to try again. A holder that waits for locks too may be backing off.
        return any(map(graph.always_seen, lasting)) and not graph.ever_waited(first.holders[0])
    # Each unlock wakes a waiter, even if the holder takes the lock straight back. A signal wakes
    # one too, but the kernel gives a process's signals to the same thread each time.
    woken = [w for w in lasting if not w.timed and graph.woke(graph.threads[w.waiter])]
    return len(woken) < 2 and any(graph.threads[w.waiter].motion == "still" for w in lasting)
