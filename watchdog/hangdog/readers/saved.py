"""The facts in saved reports, so that they can be judged again beside others."""

from collections.abc import Sequence

from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from hangdog.readers.merge import kept_apart

SUPERSEDED = "Of several reports on one process, the latest was used."


def snapshots_of(reports: Sequence[Report]) -> list[Snapshot]:
    """Oldest first. A report that has samples of its own is no sample for an earlier one."""
    parts: list[Snapshot] = []
    settled: set[tuple[str | None, int | None, str]] = set()
    for number, report in reversed(list(enumerate(sorted(reports, key=lambda r: r.time or 0), 1))):
        part = _facts(report)
        if report.source == "text":  # its ids mean nothing outside it
            part = kept_apart(part, f"report{number}")
        processes = {(process.host, process.rank, process.id) for process in part.processes}
        if not settled.isdisjoint(processes):
            part = Snapshot(report.source, notes=[SUPERSEDED])
        elif report.span:
            settled |= processes
        parts.append(part)
    return parts[::-1]


def _facts(report: Report) -> Snapshot:
    return Snapshot(
        report.source,
        time=report.time,
        span=report.span,
        processes=report.processes,
        threads=report.threads,
        # The diagnosis infers these two anew, from all that it is given.
        waits=[wait for wait in report.waits if wait.kind not in ("gpu", "collective")],
        devices=report.devices,
        events=report.events,
        workload=report.workload,
        gaps=report.gaps,
        notes=report.notes,
    )
