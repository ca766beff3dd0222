"""One look at the target: a few samples of its stacks and locks, and what they come to."""

import ctypes
import gc
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hangdog.capture.live import Capturer
from hangdog.diagnosis.engine import diagnose
from hangdog.model.report import Cause, Report
from hangdog.model.snapshot import Snapshot, Workload
from hangdog.sidecar import held_up
from hangdog.sidecar.machine import Look, Verdict
from hangdog.sidecar.network import sleepers_on_network
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.suspicion import Observation
from hangdog.sidecar.verdict import Judge

SAMPLES = 5
_SHORTEST_PAUSE = 0.1


class Memory(NamedTuple):
    """What one look at a stall leaves for the next."""

    samples: tuple[Snapshot, ...] = ()  # so that it judges the whole stall, and not one second
    wants_ras: bool = False
    ras: Snapshot | None = None  # the answer, which is asked for only once


class Result(NamedTuple):
    report: Report
    verdict: Verdict
    memory: Memory


def take_look(
    pids: Sequence[int], look: Look, seen: Observation, memory: Memory | None, settings: Settings
) -> Result:
    memory, tick = memory or Memory(), settings.limits.tick
    fresh = _sample(pids, max(_SHORTEST_PAUSE, tick / SAMPLES))
    last, ras = fresh[-1], memory.ras
    if memory.wants_ras and not ras:
        from hangdog.ras import add_ras

        add_ras(ras := Snapshot("live", processes=last.processes))
    last.devices = seen.devices
    last.events = seen.events + (ras.events if ras else [])
    last.gaps += seen.gaps + (ras.gaps if ras else [])
    last.workload = Workload(
        pending=[suspicion.pending for suspicion in look.pending if suspicion.pending],
        advancing=[seen.progress.sign] * look.advancing,
        stalled_for=round(max(time.monotonic(), look.at + tick) - look.began, 1),
    )
    samples = [*(memory.samples if look.continues else ()), *fresh]
    report = diagnose(samples)
    on_network = sleepers_on_network(t for t in report.threads if t.motion == "still")
    owed = _owed_to_counters(look, samples, report)
    if held_up.by_file_lock(report, seen):
        owed.discard("lock-held")
    report = held_up.with_python_locks(report, seen)
    # Its first answer may be on its way.
    serving = seen.serving or (seen.starting and seen.signals["sockets"] is None)
    judge = Judge(look, samples[0], on_network, owed, serving)
    report, verdict = judge.weigh(report)
    # RAS queries have crashed jobs, so not before a first report is out.
    wants_ras = settings.nccl_ras and report.state in ("deadlock", "stall")
    return Result(report, verdict, Memory((samples[0], last) * verdict.stuck, wants_ras, ras))


def give_back_memory() -> None:
    """A look maps the target's libraries and fills the heap, and we stay for months."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _owed_to_counters(look: Look, samples: list[Snapshot], report: Report) -> set[Cause]:
    """The stalls that would not have been found if the server had not said that work is pending."""
    stalls = {finding.cause for finding in report.findings if finding.state == "stall"}
    if not (stalls and look.pending) or any(suspicion.decisive for suspicion in look.pending):
        return set()
    without = diagnose([*samples[:-1], replace(samples[-1], workload=None)])
    return stalls - {finding.cause for finding in without.findings if finding.state == "stall"}


def _sample(pids: Sequence[int], pause: float) -> list[Snapshot]:
    with Capturer(pids) as capturer:
        began = time.monotonic()
        samples = [capturer.snapshot()]
        for number in range(1, SAMPLES):
            time.sleep(max(pause / 4, began + number * pause - time.monotonic()))
            samples.append(capturer.snapshot())
    return samples
