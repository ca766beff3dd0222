"""Ranks and their positions, as the lines of a finding."""

from collections import defaultdict

from hangdog.diagnosis import cuda_advice
from hangdog.diagnosis.case import Case, if_lasting
from hangdog.diagnosis.frames import caller
from hangdog.diagnosis.positions import Position
from hangdog.diagnosis.rank_advice import ADVICE
from hangdog.model.report import Cause, Finding, Link, State

MOST_GROUPS = 6


def blameless(case: Case, cause: Cause, stuck: list[Position], summary: str) -> Finding:
    return finding(case, cause, "stall", summary, chain(case, stuck), [], stuck)


def finding(
    case: Case,
    cause: Cause,
    state: State,
    summary: str,
    links: list[Link],
    culprits: list[str],
    stuck: list[Position],
) -> Finding:
    blamed = set(culprits)
    return Finding(
        cause=cause,
        state=if_lasting(state, (position.thread for position in stuck)),
        evidence="inferred",
        summary=summary,
        chain=links,
        advice=ADVICE.get(cause) or cuda_advice.ADVICE[cause],
        threads=culprits,
        ranks=case.ranks(culprits),
        victims=[position.thread.id for position in stuck if position.thread.id not in blamed],
    )


def chain(case: Case, stuck: list[Position]) -> list[Link]:
    texts = [
        f"waiting in {p.call or 'CUDA'}" + (f" under {at}" if (at := caller(p.thread)) else "")
        for p in stuck
    ]
    groups = grouped(stuck, texts)[:MOST_GROUPS]
    return [Link(who(case, group), text, "observed") for text, group in groups]


def grouped(positions: list[Position], keys: list[str]) -> list[tuple[str, list[Position]]]:
    """Largest group first."""
    groups: dict[str, list[Position]] = defaultdict(list)
    for position, key in zip(positions, keys, strict=True):
        groups[key].append(position)
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def who(case: Case, positions: list[Position]) -> str:
    return case.who(*(position.thread.id for position in positions))
