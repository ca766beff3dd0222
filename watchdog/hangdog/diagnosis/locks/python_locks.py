"""Python's plain locks record no holder, so their cycle shows only in that nothing else runs."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis.case import if_lasting
from hangdog.diagnosis.locks import advice, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding, Link
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait, is_plain_acquire

# Callers that wait for another thread of the process to get something done.
AWAITS = frozenset({"join", "_shutdown", "result"})


def find(graph: Graph) -> Iterator[Finding]:
    case = graph.case
    waits: dict[str, list[Wait]] = defaultdict(list)
    for wait in case.wait_of.values():
        if wait.kind == "python-lock" and wait.waiter not in graph.edges:
            waits[graph.threads[wait.waiter].process].append(wait)
    for process, asleep in waits.items():
        threads = case.threads_of[process]
        takers = _stuck(graph, asleep, threads) if all(map(graph.parked, threads)) else []
        if not takers:
            continue
        ids = [wait.waiter for wait in takers]
        what = "wait for Python locks" if ids[1:] else "waits for a Python lock"
        yield Finding(
            cause="lock-cycle",
            state=if_lasting("stall", threads),
            evidence="inferred",
            summary=f"{case.label(*ids)} {what}, and no thread can release one",
            chain=[
                Link(case.label(wait.waiter), words.waiting(case, [wait]), wait.evidence)
                for wait in takers[: words.MOST_LINKS]
            ],
            details=["A threading.Lock records no holder. An RLock does, and hangdog reads it."],
            advice=advice.ORDER[:1] if ids[1:] else advice.SELF[:1],
            threads=ids,
            ranks=case.ranks(ids),
        )


def _stuck(graph: Graph, asleep: list[Wait], threads: list[Thread]) -> list[Wait]:
    """In a process where all sleep. None, if they may be resting in queues and events."""
    takers = [wait for wait in asleep if is_plain_acquire(graph.threads[wait.waiter])]
    if len({wait.resource for wait in takers} - {None}) > 1:
        return takers
    python = [thread for thread in threads if thread.python_frames]
    none_rests = all(is_plain_acquire(thread) or _awaits(thread) for thread in python)
    # A paste may leave threads out.
    if not (python and none_rests) or graph.case.snapshot.source == "text":
        return []
    known = graph.settled.union(graph.case.explained)
    return [] if any(thread.id in known for thread in threads) else takers or asleep


def _awaits(thread: Thread) -> bool:
    return any(frame.function in AWAITS for frame in thread.python_frames[:2])
