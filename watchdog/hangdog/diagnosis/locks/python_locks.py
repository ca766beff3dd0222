"""Python's plain locks record no holder, so their cycle shows only in that nothing else runs."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis.case import if_lasting
from hangdog.diagnosis.locks import advice, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding, Link
from hangdog.model.waits import Wait, is_plain_acquire


def find(graph: Graph) -> Iterator[Finding]:
    case = graph.case
    waits: dict[str, list[Wait]] = defaultdict(list)
    for wait in case.wait_of.values():
        thread = graph.threads[wait.waiter]
        if (
            wait.kind == "python-lock"
            and wait.waiter not in graph.edges
            and is_plain_acquire(thread)
        ):
            waits[thread.process].append(wait)
    for process, takers in waits.items():
        threads = case.threads_of[process]
        if len({wait.resource for wait in takers} - {None}) < 2:
            continue
        if not all(map(graph.parked, threads)):
            continue
        ids = [wait.waiter for wait in takers]
        yield Finding(
            cause="lock-cycle",
            state=if_lasting("stall", threads),
            evidence="inferred",
            summary=f"{case.label(*ids)} wait for Python locks, and no thread can release one",
            chain=[
                Link(case.label(wait.waiter), words.waiting(case, [wait]), wait.evidence)
                for wait in takers[: words.MOST_LINKS]
            ],
            details=["A threading.Lock records no holder. An RLock does, and hangdog reads it."],
            advice=advice.ORDER[:1],
            threads=ids,
            ranks=case.ranks(ids),
        )
