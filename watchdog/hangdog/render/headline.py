"""The few words that every form of a report opens with."""

from hangdog.model.devices import Device
from hangdog.model.ranges import plural
from hangdog.model.report import Finding, Report

MOST_PIDS = 4


def subject(report: Report) -> str:
    """Such as "pid 4711, no progress for 2.0 s"."""
    parts = []
    ids = {process.id for process in report.processes}
    roots = [process.pid for process in report.processes if process.parent not in ids]
    if roots and None not in roots and len(roots) <= MOST_PIDS:
        parts.append(plural("pid", len(roots)) + " " + ", ".join(map(str, roots)))
    if len(report.processes) > 1:
        parts.append(f"{len(report.processes)} processes")
    if len(hosts := {process.host for process in report.processes} - {None}) > 1:
        parts.append(f"{len(hosts)} hosts")
    lasted = (report.workload and report.workload.stalled_for) or report.span
    if lasted and report.state in ("deadlock", "stall"):
        parts.append(f"no progress for {lasted:.1f} s")
    elif report.threads:
        parts.append(f"{len(report.threads)} {plural('thread', len(report.threads))}")
        parts += [f"watched for {report.span:.1f} s"] if report.span else []
    return ", ".join(parts)


def lead_in(finding: Finding, *, first: bool) -> str:
    word = "Cause" if finding.evidence == "observed" else "Likely cause"
    return word if first else "Also"


def nothing_found(report: Report) -> str:
    return "Nothing is stuck." if report.state == "ok" else "No cause was found."


def device_reading(device: Device) -> str:
    parts = {
        f"{device.busy_percent}% busy": device.busy_percent,
        f"{device.memory_busy_percent}% memory traffic": device.memory_busy_percent,
        f"{(device.memory_used_bytes or 0) >> 20} MiB used": device.memory_used_bytes,
        f"health {device.health}": device.health,
    }
    return ", ".join(text for text, value in parts.items() if value is not None)


def device_name(device: Device) -> str:
    kind = {"nvidia": "GPU", "ascend": "NPU", "gaudi": "HPU"}[device.vendor]
    return f"{kind} {device.index}"
