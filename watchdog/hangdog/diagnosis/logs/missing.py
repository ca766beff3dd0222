"""Some ranks wait in a collective that others have not reached."""

from collections.abc import Iterator

from msgspec.structs import replace

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs.echoes import timeouts
from hangdog.diagnosis.logs.holdups import Holdup, read_holdups
from hangdog.diagnosis.logs.log import MOST_LISTED, Log, quoted, ranks_of
from hangdog.diagnosis.logs.startup import unfinished
from hangdog.model.labels import rank_label
from hangdog.model.report import Cause, Finding, Link

COLLECT = (
    "The evidence does not show which rank is missing. Give `hangdog analyze` every rank's log or "
    "flight recorder (TORCH_FR_BUFFER_SIZE=2000, TORCH_NCCL_DUMP_ON_TIMEOUT=1), or run `hangdog "
    "dump` on each node while the job hangs."
)


def find(log: Log) -> Iterator[Finding]:
    holdups = read_holdups(log)
    # A rank that is missing here because it waits elsewhere is a victim too.
    waiting = {rank for holdup in holdups for rank in holdup.waiting}
    pairwise = {e.rank for e in log.of("collective-timeout") if e.word("op") in ("SEND", "RECV")}
    pairwise |= {e.rank for e in log.of("collective-call") if "p2p" in e.values}
    culprits = [
        replace(holdup, missing=free)
        for holdup in holdups
        if (free := [r for r in holdup.missing if r not in waiting and r not in pairwise])
    ]
    if log.of("events-dropped"):  # a rank may only seem silent
        culprits = [holdup for holdup in culprits if holdup.evidence == "observed"]
    if culprits:
        yield _missing(log, [h for h in culprits if h.evidence == "observed"] or culprits)
    elif len(holdups) > 1 and all(_inside(holdup, waiting) for holdup in holdups):
        yield _crossed(holdups)
    elif holdups and not log.findings and not log.case.findings:
        yield _blameless(log, holdups)


def _inside(holdup: Holdup, waiting: set[int]) -> bool:
    return holdup.evidence == "observed" and bool(holdup.missing) and waiting >= {*holdup.missing}


def _missing(log: Log, holdups: list[Holdup]) -> Finding:
    first = holdups[0]
    ranks = {rank for holdup in holdups for rank in holdup.missing}
    advice = rank_advice.ADVICE["collective-missing-rank"]
    summary = f"{rank_label(first.missing)} did not reach {first.what}"
    if len(first.waiting) == 1 < len(first.missing):
        alone = rank_label(first.waiting)
        summary += f", which {alone} alone called"
        advice = [f"See whether {alone} should call it at all: the others never do.", *advice]
    busy = [event for event in unfinished(log) if event.rank in ranks]
    return Finding(
        cause="collective-missing-rank",
        state="stall",
        evidence=first.evidence,
        summary=summary,
        chain=_chain(holdups),
        details=[
            *quoted(first.events),
            *[first.reason] * bool(first.reason),
            *(f"Rank {event.rank} was still {event.word('name')}." for event in busy[:1]),
        ],
        advice=advice,
        ranks=sorted(ranks),
    )


def _crossed(holdups: list[Holdup]) -> Finding:
    return Finding(
        cause="collective-mismatch",
        state="deadlock",
        evidence="observed",
        summary="the ranks wait for each other in different groups",
        chain=_chain(holdups),
        details=quoted(event for holdup in holdups for event in holdup.events),
        advice=rank_advice.ADVICE["collective-mismatch"],
    )


def _blameless(log: Log, holdups: list[Holdup]) -> Finding:
    first = max(holdups, key=lambda holdup: (bool(holdup.missing), len(holdup.waiting)))
    who = rank_label(first.waiting) if first.waiting else "a rank"
    everyone = all(holdup.everyone for holdup in holdups)
    cause: Cause = "gpu-kernel-stuck" if everyone else "collective-missing-rank"
    ending = "none is missing" if everyone else "the evidence does not show who is at fault"
    if not everyone:
        log.case.gaps.append(COLLECT)
    # A recorder that was dumped at any moment shows some collective under way.
    timed_out = timeouts(log)
    return Finding(
        cause=cause,
        state="stall" if timed_out or everyone or first.missing else "unknown",
        evidence="inferred",
        summary=f"{who} waited in {first.what}, and {ending}",
        details=[*quoted(first.events), *_hints(log, first)],
        advice=rank_advice.ADVICE[cause],
    )


def _hints(log: Log, holdup: Holdup) -> Iterator[str]:
    yield "A rank that waits is usually a victim."
    if holdup.missing:
        yield f"Behind in that group, but waiting too: {rank_label(holdup.missing)}"
    told = [event for event in log.of("collective-status") if "reporter" in event.values]
    if idle := ranks_of(e for e in told if e.integer("launched") == e.integer("completed")):
        yield f"With nothing pending in the default group: {rank_label(idle)}"


def _chain(holdups: list[Holdup]) -> list[Link]:
    links = []
    for holdup in holdups[:MOST_LISTED]:
        who = rank_label(holdup.waiting) if holdup.waiting else "the other ranks"
        links.append(Link(who, f"waited in {holdup.what}", "observed"))
        links.append(Link(f"for {rank_label(holdup.missing)}", "", holdup.evidence, 1))
    return links
