"""The causes that logs and vendor tools' output show. One file a family."""

from collections.abc import Callable, Iterable

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.logs import (
    ascend,
    bootstrap,
    deaths,
    gaps,
    glibc,
    gpu_fault,
    hccl,
    mismatch,
    missing,
    ras,
    startup,
    starvation,
    watchdogs,
)
from hangdog.diagnosis.logs.log import Log
from hangdog.model.report import Finding

Family = Callable[[Log], Iterable[Finding]]

# Faults that stand on their own.
ROOTS: tuple[Family, ...] = (gpu_fault.find, glibc.find, hccl.find, starvation.find, ascend.find)
# One failure makes every rank print errors, so only the first of these that finds anything speaks.
FAILURES: tuple[Family, ...] = (
    mismatch.find,
    deaths.find_first_death,
    bootstrap.find,
    deaths.find_lost_peer,
    missing.find,
    ras.find,
)
# What is left to say when nothing above has ended the job.
REST: tuple[Family, ...] = (
    deaths.find_any_end,
    startup.find,
    watchdogs.find_no_progress,
    bootstrap.find_unfinished,
)


def find(case: Case) -> list[Finding]:
    log = Log(case)
    case.gaps += [f"{event.source}: {event.text}" for event in log.of("events-dropped")]
    watchdogs.confirm_stalls(log)
    for family in (*ROOTS, watchdogs.find_hung_tasks, watchdogs.find_stuck_watchdog):
        log.findings += family(log)
    log.findings += next(filter(None, (list(family(log)) for family in FAILURES)), [])
    for family in REST:
        log.findings += family(log)
    if not (log.findings or case.findings) and case.snapshot.source == "text":
        case.gaps += gaps.to_collect(case)
    return log.findings
