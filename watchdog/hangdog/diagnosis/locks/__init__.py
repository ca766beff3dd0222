"""Host locks: waits that form a cycle, a holder that is gone, and one that does not let go."""

from collections.abc import Iterator

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.locks import abandoned, cycles, held, python_locks
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding


def find(case: Case) -> Iterator[Finding]:
    graph = Graph(case)
    for family in (cycles.find, abandoned.find, held.find, python_locks.find):
        for finding in list(family(graph)):
            graph.settled.update(finding.threads, finding.victims)
            yield finding
