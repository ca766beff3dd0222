"""Folds repeated findings, orders the rest, and gives a hang its signature."""

import zlib
from itertools import groupby
from typing import get_args

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.frames import from_driver_entry, is_interpreter, is_nvidia
from hangdog.model.libc import is_system
from hangdog.model.report import Cause, Finding, State
from hangdog.model.threads import Thread

STATES = {state: place for place, state in enumerate(get_args(State))}
CAUSES = {cause: place for place, cause in enumerate(get_args(Cause))}


def rank_findings(case: Case) -> list[Finding]:
    """Most important first, with repeats folded into one."""
    ordered = sorted(case.findings, key=lambda f: (STATES[f.state], CAUSES[f.cause]))
    repeats: dict[object, list[Finding]] = {}
    for finding in ordered:
        shape = _shapes(case, finding) or finding.summary
        repeats.setdefault((finding.cause, finding.state, shape), []).append(finding)
    findings: list[Finding] = []
    by_ranks: dict[object, Finding] = {}
    for first, *others in repeats.values():
        _absorb(first, others)
        first.count += sum(other.count for other in others)
        # A log and a stack that blame the same ranks for the same thing are one finding.
        earlier = by_ranks.setdefault((first.cause, *first.ranks), first)
        if bool(earlier.threads or earlier.victims) != bool(first.threads or first.victims):
            _absorb(earlier, [first])
            earlier.details += [first.summary, *first.details]
            earlier.chain = earlier.chain or first.chain
        else:
            findings.append(first)
    return findings


def signature(case: Case, finding: Finding) -> str:
    """The same for the same hang: it uses no address, offset, version or rank number."""
    return f"{finding.cause}-{zlib.crc32(repr(_shapes(case, finding)).encode()):08x}"


def _absorb(finding: Finding, others: list[Finding]) -> None:
    group = [finding, *others]
    finding.threads = list(dict.fromkeys(thread for f in group for thread in f.threads))
    finding.victims = list(dict.fromkeys(thread for f in group for thread in f.victims))
    finding.ranks = sorted({rank for f in group for rank in f.ranks})


def _shapes(case: Case, finding: Finding) -> tuple[tuple[str, ...], ...]:
    threads = [case.threads[thread] for thread in finding.threads or finding.victims]
    distinct = {(thread.frames, thread.python_frames): thread for thread in threads}
    return tuple(sorted({_shape(thread) for thread in distinct.values()}))


def _shape(thread: Thread) -> tuple[str, ...]:
    """The calls that led here. A library's private frames count as one: they change by build."""
    names = [
        frame.function or (frame.module or "").partition(".")[0]
        for frame in from_driver_entry(thread.frames)
        if not (is_system(frame) or is_interpreter(frame))
        and (frame.function or not is_nvidia(frame))
    ]
    python = [frame.function or "" for frame in thread.python_frames]
    return (*(name for name, _ in groupby(names)), *python)
