"""Work is pending and nothing moves, with no more exact cause."""

from collections.abc import Iterator

from hangdog.diagnosis.case import Case
from hangdog.model.report import Finding


def find(case: Case) -> Iterator[Finding]:
    workload = case.snapshot.workload
    if not workload or not workload.pending or workload.advancing:
        return
    if any(finding.state != "unknown" for finding in case.findings):
        return
    lasted = f" for {workload.stalled_for:.0f} s" if workload.stalled_for else ""
    # Counters can be flat through one long request, so working threads leave it undecided.
    working = [t.id for t in case.snapshot.threads if t.motion == "moving" and t.state == "running"]
    yield Finding(
        cause="no-progress",
        state="unknown" if working else "stall",
        evidence="inferred",
        summary=f"work is pending and nothing has advanced{lasted}",
        details=workload.pending + [f"{case.label(*working)}: at work"] * bool(working),
        advice=[
            "Read the stacks of the threads that should be serving: no lock or collective holds "
            "them, so look for a lost wake-up or a call to another service.",
            "Check what the server depends on: a paused engine, a prefill node, its storage.",
            "If one request can take this long, raise --stall.",
        ],
    )
