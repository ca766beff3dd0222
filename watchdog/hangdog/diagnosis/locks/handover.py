"""A mutex that one thread locks and another unlocks."""

from collections.abc import Iterable

from hangdog.diagnosis.case import Case, if_lasting
from hangdog.diagnosis.locks import advice
from hangdog.model.report import Finding
from hangdog.model.waits import Wait


def doubt_if_unlocked(case: Case, finding: Finding, waits: Iterable[Wait]) -> None:
    """A mutex that serves as a semaphore is no deadlock, and its holder is beside the point."""
    ids = {thread for wait in waits for thread in wait.unlockers if thread in case.threads}
    if free := sorted(ids.difference(finding.threads, finding.victims)):
        if finding.state == "deadlock":
            finding.state = if_lasting("stall", (case.threads[thread] for thread in free))
        finding.cause, finding.evidence = "lock-held", "inferred"
        finding.victims, finding.threads = finding.threads + finding.victims, free
        finding.ranks = case.ranks(free)
        finding.summary += f", but {case.label(*free)} unlocks it once its present call returns"
        finding.advice = list(advice.HANDED_OVER)
