"""Decides whether a worker hangs. That takes the watchdog's verdict, and no progress meanwhile."""

import time
from collections.abc import Iterator

from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from repro.messages import Message
from repro.process import Worker
from repro.scenario import Scenario

SAMPLES = 3
# How long a hang of another shape than the known one must last. Well inside the limit of our
# allreduce kernel, so that the abort can still be tried.
PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 0.05


class Stuck(Exception):
    """The worker stopped making progress. `hang` is whether the watchdog bears that out."""

    def __init__(self, report: Report, hang: bool) -> None:
        super().__init__(report.state)
        self.report = report
        self.hang = hang


def follow(
    worker: Worker, scenario: Scenario, settle: float, timeout: float
) -> Iterator[Message | list[Snapshot]]:
    """The worker's messages, and the samples of each look at it, until it is stuck."""
    progress, since, next_look = b"", 0.0, 0.0
    while True:
        message = worker.receive(_POLL_SECONDS)
        if message or progress != worker.board.progress():
            progress, since, next_look = worker.board.progress(), time.monotonic(), settle
            if message:
                yield message
            continue
        quiet = time.monotonic() - since
        ahead = worker.board.ahead(scenario.ranks)
        # With no rank ahead, no kernel waits for a thread: long GEMMs look just like this.
        if quiet < (min(next_look, timeout) if ahead else timeout):
            continue
        try:
            report, samples = look(worker)
        except HangdogError:
            if worker.wait(_POLL_SECONDS):
                continue  # it has just died, which `receive` will explain
            raise
        yield samples
        if progress != worker.board.progress():
            continue
        hang = is_hang(report, scenario, ahead, quiet)
        if hang or quiet >= timeout or report.state == "failed":
            raise Stuck(report, hang)
        next_look = min(2 * quiet, PATIENCE_SECONDS) if quiet < PATIENCE_SECONDS else 2 * quiet


def look(worker: Worker) -> tuple[Report, list[Snapshot]]:
    # A clean trial never needs these.
    from hangdog.collect import collect
    from hangdog.diagnosis.engine import diagnose

    samples = collect([worker.pid], samples=SAMPLES, device_environment=worker.device_environment)
    return diagnose(samples), samples


def is_hang(report: Report, scenario: Scenario, ahead: list[int], quiet: float) -> bool:
    """`ahead` is the ranks whose collective waits for others; `quiet` is in seconds."""
    if not report.findings or any(f.cause == "process-stopped" for f in report.findings):
        return False
    # A holder whose own GPU runs no waiting collective may only be waiting for slow work.
    cannot_drain = bool(ahead) and (scenario.one_gpu or set(ahead) & set(report.findings[0].ranks))
    if report.state == "deadlock":
        return bool(cannot_drain) or quiet >= PATIENCE_SECONDS
    return report.state == "stall" and bool(ahead) and quiet >= PATIENCE_SECONDS
