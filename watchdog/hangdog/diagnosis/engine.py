"""Runs every family of causes over the samples and assembles the report."""

from collections.abc import Callable, Iterable, Sequence

from hangdog.diagnosis import driver_lock, locks, no_progress, nodes, ranks, slow, stopped
from hangdog.diagnosis.case import Case
from hangdog.diagnosis.holders import with_holders
from hangdog.diagnosis.idle import idle_threads
from hangdog.diagnosis.ranking import rank_findings, signature
from hangdog.diagnosis.timeline import timeline
from hangdog.model.report import Finding, Report, State
from hangdog.model.snapshot import FRAGMENT, Snapshot


def _from_logs(case: Case) -> Iterable[Finding]:
    """A live dump seldom has events, and should not pay for importing their families."""
    if not case.events and case.snapshot.source == "live":
        return ()
    from hangdog.diagnosis import logs

    return logs.find(case)


# In order: a later family leaves alone the threads that an earlier one has explained.
FAMILIES: tuple[Callable[[Case], Iterable[Finding]], ...] = (
    nodes.find,
    stopped.find,
    slow.find,
    driver_lock.find,
    ranks.find,
    locks.find,
    _from_logs,
    no_progress.find,
)

ONE_SAMPLE = (
    "One sample cannot tell slow from stuck. While it hangs, run `hangdog dump PID`, which takes "
    "several and reads the locks themselves."
)


def diagnose(samples: Sequence[Snapshot]) -> Report:
    """Judge one job from its samples, oldest first."""
    case = Case([with_holders(sample) for sample in samples])
    for family in FAMILIES:
        for finding in list(family(case)):
            case.findings.append(finding)
            case.explained.update(finding.threads, finding.victims)
    findings = rank_findings(case)
    idle = idle_threads(case)
    snapshot = case.snapshot
    state = findings[0].state if findings else _state_without_findings(case, idle)
    undecided = state == "unknown" and snapshot.threads and len(samples) == 1 and not snapshot.span
    return Report(
        state=state,
        findings=findings,
        waits=[*case.wait_of.values(), *case.inferred_waits],
        threads=snapshot.threads,
        gaps=list(dict.fromkeys([*snapshot.gaps, *case.gaps, *[ONE_SAMPLE] * bool(undecided)])),
        notes=snapshot.notes,
        signature=signature(case, findings[0]) if findings else None,
        source=snapshot.source,
        time=snapshot.time,
        span=snapshot.span,
        idle=idle,
        processes=snapshot.processes,
        devices=snapshot.devices,
        events=snapshot.events,
        workload=snapshot.workload,
        timeline=timeline(case),
    )


def _state_without_findings(case: Case, idle: list[str]) -> State:
    threads = case.snapshot.threads
    if case.gaps or not any(thread.frames or thread.python_frames for thread in threads):
        return "unknown"
    if FRAGMENT in case.snapshot.gaps:
        return "unknown"
    if any(thread.motion for thread in threads) or len(idle) == len(threads):
        return "ok"
    # One sample of busy threads is fine where we could read that no lock is contended.
    contended = set(case.wait_of).difference(idle)
    return "unknown" if contended or case.snapshot.source == "text" else "ok"
