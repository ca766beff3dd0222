"""What a program's own watchdog says when it sees no progress."""

from collections.abc import Iterator

from hangdog.diagnosis import cuda_advice
from hangdog.diagnosis.logs.log import Log, quoted, ranks_of, repeats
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


def confirm_stalls(log: Log) -> None:
    """One sample of stacks cannot tell slow from stuck. A timeout in the same evidence can."""
    if log.of("engine-timeout", "collective-timeout", "watchdog-stuck"):
        for finding in log.case.findings:
            finding.state = "stall" if finding.state == "unknown" else finding.state


def find_stuck_watchdog(log: Log) -> Iterator[Finding]:
    # After a timeout of its own, a watchdog often hangs in the abort. That is an echo.
    timed_out = {event.rank for event in log.of("collective-timeout")}
    stuck = [event for event in log.of("watchdog-stuck") if event.rank not in timed_out]
    if not stuck or log.failed():
        return
    ranks = ranks_of(stuck)
    whose = f" of {rank_label(ranks)}" if ranks else ""
    seconds = stuck[0].values.get("seconds", 0)
    yield Finding(
        cause="cuda-driver-lock",
        state="stall",
        evidence="inferred",
        summary=f"PyTorch's watchdog{whose} was itself blocked for {seconds} s, most likely in a "
        "CUDA call while another thread held the driver's lock",
        details=[
            *quoted(stuck, 1),
            "The message always mentions the GIL: that is fixed text, and no evidence.",
        ],
        advice=cuda_advice.ADVICE["cuda-driver-lock"],
        ranks=ranks,
        values={"seconds": seconds},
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
