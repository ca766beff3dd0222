"""Host locks: waits that form a cycle, a holder that is gone, and one that does not let go."""

from collections.abc import Iterator

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.locks import abandoned, cycles, held, python_locks
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.libc import plain_name
from hangdog.model.report import Finding


def find(case: Case) -> Iterator[Finding]:
    graph = Graph(case)
    for family in (cycles.find, abandoned.find, held.find, python_locks.find):
        for finding in list(family(graph)):
            graph.settled.update(finding.threads, finding.victims)
            yield finding
    _note_spinlocks(case)


def _note_spinlocks(case: Case) -> None:
    """A stuck spinlock and a much contended one look alike, so neither is `ok` nor a finding."""
    spinners = [
        thread.id
        for thread in case.snapshot.threads
        if thread.motion == "spinning"
        and any(plain_name(frame) == "pthread_spin_lock" for frame in thread.frames[:1])
    ]
    if spinners:
        case.gaps.append(
            f"{case.label(*spinners)}: spinning in pthread_spin_lock, which records no holder. "
            "If a later dump shows the same, look for a thread that never unlocked it."
        )
