"""The facts in a saved report, so that it can be judged again beside others."""

from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot


def snapshot_of(report: Report) -> Snapshot:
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
