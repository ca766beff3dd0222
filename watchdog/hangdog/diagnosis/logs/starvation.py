"""The device waits for data: a shuffle buffer that is still filling, or a loader that timed out."""

from collections.abc import Iterator

from hangdog.diagnosis import slow
from hangdog.diagnosis.logs.log import (
    Log,
    duration,
    earlier,
    quoted,
    ranks_of,
    rate,
    seconds_left,
)
from hangdog.model.events import Event, Values
from hangdog.model.report import Finding

MARGIN = 0.85  # of what was read in time, since the next run may be slower
NO_OFFLOAD = (
    "Or, on Ascend, turn off GetNext offloading, so that the device does not wait under a time "
    "limit: NPURunConfig(enable_data_pre_proc=False). Training may be slower."
)


def find(log: Log) -> Iterator[Finding]:
    filling = [e for e in log.of("shuffle-buffer") if _unfinished(e) and not log.recovered(e)]
    if filling:
        yield _shuffle(log, filling)
    elif timeouts := log.of("input-timeout"):
        loader = timeouts[0].word("loader")
        on_device = [
            "Speed up the input pipeline, or make its shuffle buffer smaller.",
            NO_OFFLOAD,
            "Check that the dataset has as many batches as the loop asks for.",
        ]
        yield Finding(
            cause="input-starvation",
            state="failed",
            evidence="observed",
            summary=f"{loader} timed out while it waited for data",
            details=quoted(timeouts),
            advice=on_device if loader == "GetNext" else slow.ADVICE["input-starvation"],
            ranks=ranks_of(timeouts),
        )


def _unfinished(event: Event) -> bool:
    return (event.integer("done") or 0) < (event.integer("total") or 0)


def _shuffle(log: Log, filling: list[Event]) -> Finding:
    last = min(filling, key=lambda event: event.integer("done") or 0)
    done, total = last.integer("done") or 0, last.integer("total") or 0
    # A kill, or an exception of the program's own, says nothing about the input.
    ends = log.of("input-timeout", "ascend-error", "hccl-error", "collective-timeout")
    ends += [e for e in log.of("crash") if e.word("reason") in ("DoRunAsync Failed", "Aborted")]
    ends = [event for event in ends if not earlier(event, last)]
    values: Values = {"done": done, "total": total}
    summary = f"the shuffle buffer {'had' if ends else 'has'} {done} of {total} elements"
    summary += " when the wait for data timed out" * bool(ends)
    if (speed := rate(last)) and (left := seconds_left(last)) is not None:
        values |= {"rate": round(speed, 2), "seconds_left": round(left, 1)}
        need = "needed" if ends else "needs"
        summary += (
            f"; at {speed:.{0 if speed >= 10 else 2}f} a second it {need} {duration(left)} more"
        )
    if ends:
        values["buffer_size"] = size = _round_down(done * MARGIN)
        smaller = (
            f"Use a buffer that would have filled in time: dataset.shuffle(buffer_size={size})"
        )
        advice = [smaller, NO_OFFLOAD]
    else:
        advice = [
            "Wait: no batch comes until the buffer is full.",
            "To start sooner, lower buffer_size, or shuffle file names before decoding them.",
            NO_OFFLOAD,
        ]
    return Finding(
        cause="input-starvation",
        state="failed" if ends else "slow",
        evidence="inferred" if ends else "observed",
        summary=summary,
        details=quoted([last, *ends]),
        advice=advice,
        ranks=ranks_of(filling),
        values=values,
    )


def _round_down(size: float) -> int:
    """To a figure that a person would choose: 5297 gives 5000, and 1615 gives 1500."""
    step: int = max(1, 10 ** (len(str(int(size))) - 1) // 2)
    return max(1, int(size) // step * step)
