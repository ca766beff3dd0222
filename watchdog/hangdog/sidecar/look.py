"""One look at the target: a few samples of its stacks and locks, and what they come to."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from hangdog.capture.live import Capturer
from hangdog.diagnosis.engine import diagnose
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot, Workload
from hangdog.sidecar.machine import Look, Verdict
from hangdog.sidecar.network import sleepers_on_network
from hangdog.sidecar.suspicion import Observation
from hangdog.sidecar.verdict import Judge

SAMPLES = 5
_SHORTEST_PAUSE = 0.1


class Result(NamedTuple):
    report: Report
    verdict: Verdict
    kept: list[Snapshot]  # for the next look at the same stall


def take_look(
    pids: Sequence[int],
    look: Look,
    seen: Observation,
    earlier: Sequence[Snapshot],
    tick: float,
    ask_ras: bool,
) -> Result:
    """`earlier` samples make it judge the whole stall, and not only this second of it."""
    fresh = _sample(pids, max(_SHORTEST_PAUSE, tick / SAMPLES))
    last = fresh[-1]
    last.devices, last.events = seen.devices, list(seen.events)
    last.gaps += seen.gaps
    last.workload = Workload(
        pending=[suspicion.pending for suspicion in look.pending if suspicion.pending],
        advancing=[seen.progress.sign] * look.advancing,
        stalled_for=round(max(time.monotonic(), look.at + tick) - look.since, 1),
    )
    if ask_ras:
        from hangdog.ras import add_ras

        add_ras(last)
    samples = [*earlier, *fresh]
    report = diagnose(samples)
    on_network = sleepers_on_network(t for t in report.threads if t.motion == "still")
    report, verdict = Judge(look, samples, on_network, seen.serving).weigh(report)
    return Result(report, verdict, [samples[0], last] if verdict.stuck else [])


def _sample(pids: Sequence[int], pause: float) -> list[Snapshot]:
    with Capturer(pids) as capturer:
        began = time.monotonic()
        samples = [capturer.snapshot()]
        for number in range(1, SAMPLES):
            time.sleep(max(pause / 4, began + number * pause - time.monotonic()))
            samples.append(capturer.snapshot())
    return samples
