"""Long and normal: loading, compiling and warm-up that the log has begun and not finished."""

from collections.abc import Iterator

from hangdog.diagnosis import slow
from hangdog.diagnosis.logs.log import (
    Log,
    duration,
    earlier,
    last_by_source,
    quoted,
    ranks_of,
    rate,
    seconds_left,
)
from hangdog.model.events import Event, Values
from hangdog.model.report import Cause, Finding

_LONG_WAIT = 3  # messages of a waiting engine, a minute apart
_ANYONE = (None, None, None)
STILL_MOVING = "If the log stops advancing, run `hangdog dump PID`: hangs often begin in a warm-up."
FEWER_BUCKETS = (
    "For a quick start, warm up fewer buckets (FastDeploy: lower HPU_WARMUP_MODEL_LEN) or none "
    "(HPU_WARMUP_BUCKET=0; vLLM: VLLM_SKIP_WARMUP=true). The first requests then compile."
)


def find(log: Log) -> Iterator[Finding]:
    if any(finding.state != "slow" for finding in log.findings) or log.of("engine-timeout"):
        return
    last_phase = last_by_source(log.of("phase"))
    waits = [
        event
        for event in log.of("build-lock")
        if not log.recovered(event) and not earlier(event, last_phase.get(event.source, event))
    ]
    long_waits = last_by_source(e for e in log.of("engine-waiting") if e.count >= _LONG_WAIT)
    phases = [e for e in unfinished(log) if not _stands_still(e, long_waits.get(e.source))]
    if phases and (not waits or any(e.word("activity") == "compiling" for e in phases)):
        yield _slow(phases)
    elif waits:
        path = waits[0].word("path")
        yield Finding(
            cause="jit-file-lock",
            state="stall",
            evidence="observed",
            summary=f"waiting for the build's lock file {path}, and no build shows in the log",
            details=quoted(waits),
            advice=slow.ADVICE["jit-file-lock"],
            ranks=ranks_of(waits),
            values={"path": path},
        )


def unfinished(log: Log) -> list[Event]:
    """Each process's last phase, unless something later in its log shows that it ended.

    A progress bar has no prefix, so it may be any process's, and it stands for them all.
    """
    logs: dict[str | None, dict[object, Event]] = {}
    for event in sorted(log.of("phase"), key=lambda event: event.line or 0):
        writers = logs.setdefault(event.source, {})
        writer = (event.rank, event.pid, event.host)
        if writer == _ANYONE:
            writers.clear()
        writers.pop(_ANYONE, None)
        writers[writer] = event
    latest = (event for writers in logs.values() for event in writers.values())
    return [e for e in latest if "finished" not in e.values and not log.recovered(e)]


def _stands_still(phase: Event, wait: Event | None) -> bool:
    """A compile is silent for minutes, and a graph's capture is not."""
    return phase.word("name") == "capturing graphs" and wait is not None and earlier(phase, wait)


def _slow(phases: list[Event]) -> Finding:
    event = max(phases, key=lambda event: (seconds_left(event) or 0, "done" in event.values))
    cause: Cause = "compiling" if event.word("activity") == "compiling" else "warming-up"
    values: Values = {k: event.values[k] for k in ("done", "total") if k in event.values}
    summary = event.word("name") + (f" ({event.word('stage')})" if "stage" in event.values else "")
    if "total" in values:
        summary += f": {values.get('done')} of {values['total']}"
    elif "done" in values:
        summary += f": {values['done']} done"
    if (left := seconds_left(event)) is not None:
        values["seconds_left"] = round(left, 1)
        summary += f", about {duration(left)} left"
    elif speed := rate(event):
        summary += f", {1 / speed:.1f} s each"
    return Finding(
        cause=cause,
        state="slow",
        evidence="inferred",
        summary=summary,
        details=[*quoted([event]), "The log shows no end of this phase."],
        advice=[*slow.ADVICE[cause], *[FEWER_BUCKETS] * ("stage" in event.values), STILL_MOVING],
        ranks=ranks_of(phase for phase in phases if phase.word("name") == event.word("name")),
        values=values | {"phase": event.word("name")},
    )
