"""What a program's own watchdog, or the kernel's, says when it sees no progress."""

from collections.abc import Iterator

from hangdog.diagnosis import cuda_advice
from hangdog.diagnosis.logs.log import Log, listed, on_host, quoted, ranks_of, repeats
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Finding

CATCH_IT = (
    "Collect the workers' stacks before the server kills them: start it as `hangdog run -- "
    "COMMAND`, or run `hangdog dump PID` while it hangs."
)
NO_PROGRESS = [
    CATCH_IT,
    "Look in the workers' logs and in dmesg for an earlier error or an Xid.",
    "If a step can really take this long, as a first compile can, raise the server's timeout.",
]
IN_THE_KERNEL = [
    "Read the call trace below that line: it names the driver or the file system at fault.",
    "Look above it for an Xid, or a file server that does not answer. Killing may not end it.",
]


def confirm_stalls(log: Log) -> None:
    """One sample of stacks cannot tell slow from stuck. A timeout in the same evidence can."""
    if log.of("engine-timeout", "collective-timeout", "watchdog-stuck"):
        for finding in log.case.findings:
            finding.state = "stall" if finding.state == "unknown" else finding.state


def find_stuck_watchdog(log: Log) -> Iterator[Finding]:
    # After a timeout, its own or a peer's, a watchdog often hangs in the abort. That is an echo.
    timeouts = log.of("collective-timeout")
    timed_out = {event.rank for event in timeouts}
    gave_up = min((event.time for event in timeouts if event.time), default=None)
    stuck = [
        event
        for event in log.of("watchdog-stuck")
        if event.rank not in timed_out and not _began_after(event, gave_up)
    ]
    if not stuck or log.failed():
        return
    ranks = ranks_of(stuck)
    whose = f" of {rank_label(ranks)}" if ranks else ""
    seconds = max(event.integer("seconds") or 0 for event in stuck)
    lasted = f" for {seconds} s" if seconds else ""
    yield Finding(
        cause="cuda-driver-lock",
        state="stall",
        evidence="inferred",
        summary=f"PyTorch's watchdog{whose} was itself blocked{lasted}, most likely in a "
        "CUDA call while another thread held the driver's lock",
        details=[
            *quoted(stuck, 1),
            "The message always mentions the GIL: that is fixed text, and no evidence.",
        ],
        advice=cuda_advice.ADVICE["cuda-driver-lock"],
        ranks=ranks,
        values={"seconds": seconds} if seconds else {},
    )


def _began_after(stuck: Event, moment: float | None) -> bool:
    seconds = stuck.number("seconds")
    return bool(moment and seconds and stuck.time and stuck.time - seconds > moment - 1)


def find_hung_tasks(log: Log) -> Iterator[Finding]:
    """A live process shows this in its own state."""
    tasks = log.of("hung-task")
    if tasks and not log.failed() and log.case.snapshot.source != "live":
        who = listed(f"{event.word('name')} (pid {event.pid}){on_host(event)}" for event in tasks)
        seconds = max(event.integer("seconds") or 0 for event in tasks)
        yield Finding(
            cause="process-stopped",
            state="stall",
            evidence="observed",
            summary=f"{who}: stuck in the kernel for more than {seconds} s",
            details=quoted(tasks),
            advice=IN_THE_KERNEL,
        )


def find_no_progress(log: Log) -> Iterator[Finding]:
    if log.findings or log.case.findings:
        return
    timeouts = [
        e for e in log.of("engine-timeout") if not ("soft" in e.values and log.recovered(e))
    ]
    waits = [event for event in log.of("engine-waiting") if not log.recovered(event)]
    if timeouts:
        first = timeouts[0]
        lasted = f" for {seconds:.0f} s" if (seconds := first.number("seconds")) else ""
        yield Finding(
            cause="no-progress",
            state="stall",
            evidence="observed",
            summary=f"{first.word('server')}'s own watchdog saw no progress{lasted}",
            details=[
                *quoted([first, *waits], 2),
                "The log does not show which rank is at fault: those that report may only wait.",
            ],
            advice=NO_PROGRESS,
        )
    elif waits and log.case.snapshot.source != "live":
        yield Finding(
            cause="no-progress",
            state="unknown",
            evidence="inferred",
            summary="the engine waits for its workers, which may hang or only compile",
            details=quoted(waits, 1),
            advice=NO_PROGRESS,
            count=repeats(waits),
        )
        log.case.gaps.append(f"The log cannot tell a hang from a long step. {CATCH_IT}")
