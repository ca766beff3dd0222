"""Judges cells against their baselines. Pure: tallies in, verdicts out."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Literal, NamedTuple

from msgspec import Struct

from repro.regression import statistics
from repro.regression.statistics import ALPHA, POWER, RISE
from repro.regression.tally import Tally
from repro.regression.words import duration

Verdict = Literal["regression", "not-compared", "improvement", "no-change"]  # most serious first

SLOWER = 1.2  # a smaller change of the median is not worth a warning


class Pair(NamedTuple):
    baseline: Tally | None
    candidate: Tally | None
    node: str | None = None


class Rate(Struct):
    hangs: int
    trials: int  # those that gave an answer
    rate: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, tally: Tally | None) -> "Rate | None":
        if not tally or not (trials := tally.answers):
            return None
        hangs = tally.hangs
        return cls(hangs, trials, hangs / trials, statistics.interval(hangs, trials))


class Judgement(Struct, kw_only=True):
    cell: str
    node: str | None
    verdict: Verdict = "no-change"
    reason: str = ""
    baseline: Rate | None
    candidate: Rate | None
    p: float | None = None  # for a rise
    p_adjusted: float | None = None
    p_fall_adjusted: float | None = None
    trials_needed: int | None = None  # where there were too few
    warnings: list[str] = []


def judge(pairs: Sequence[Pair]) -> list[Judgement]:
    """All of them are one family for Holm's correction."""
    judgements = [_begin(pair) for pair in pairs]
    tested = [(j, j.baseline, j.candidate) for j in judgements if j.baseline and j.candidate]
    rises = [statistics.fisher(b.hangs, b.trials, c.hangs, c.trials) for _, b, c in tested]
    falls = [statistics.fisher(c.hangs, c.trials, b.hangs, b.trials) for _, b, c in tested]
    columns = zip(tested, rises, statistics.holm(rises), statistics.holm(falls), strict=True)
    for (judgement, _, _), p, rise, fall in columns:
        judgement.p, judgement.p_adjusted, judgement.p_fall_adjusted = p, rise, fall
        if rise <= ALPHA:
            judgement.verdict, judgement.reason = "regression", "it hangs more often"
        elif fall <= ALPHA:
            judgement.verdict, judgement.reason = "improvement", "it hangs less often"
    for judgement, (before, after, _) in zip(judgements, pairs, strict=True):
        if judgement.verdict != "regression" and (overruled := _overrule(before, after)):
            judgement.verdict, judgement.reason = overruled
        if before and after and judgement.p is not None:
            alpha = ALPHA / len(tested)
            judgement.warnings = list(_warnings(before, after, alpha))
            if judgement.verdict == "no-change":
                judgement.trials_needed = _trials_needed(before, after, alpha)
                judgement.warnings += _unproven(before, after, alpha)
    return judgements


def _begin(pair: Pair) -> Judgement:
    either = pair.candidate or pair.baseline
    assert either
    before, after = Rate.of(pair.baseline), Rate.of(pair.candidate)
    return Judgement(cell=either.cell.name, node=pair.node, baseline=before, candidate=after)


def _one_hang_counts(before: Tally) -> bool:
    return before.cell.expected_clean and before.answers > 0 and not before.hangs


def _overrule(before: Tally | None, after: Tally | None) -> tuple[Verdict, str] | None:
    """What needs no test, and what no test can make up for."""
    if after and (wrong := after.account("wrong-result")):
        return "regression", wrong
    if before and after and after.hangs and _one_hang_counts(before):
        return "regression", f"{after.cell.mitigation} should cure it, and did in the baseline"
    for side, tally in (("candidate", after), ("baseline", before)):
        if not tally or not tally.outcomes.total():
            return "not-compared", f"missing from the {side}"
        # A trial that ended in no verdict may be the very hang that we are looking for.
        doubtful = side == "candidate" or not tally.answers
        if trouble := tally.account("error") or tally.account("inconclusive") * doubtful:
            return "not-compared", f"the {side} has {trouble}"
    return None


def _warnings(before: Tally, after: Tally, alpha: float) -> Iterator[str]:
    if before.signatures and (new := sorted(after.signatures.keys() - before.signatures.keys())):
        yield f"the hang's signature changed: {', '.join(new)}, was {', '.join(before.signatures)}"
    for what, old, now in (
        ("start-up", before.startups, after.startups),
        ("iterations", before.iterations, after.iterations),
    ):
        is_slower = old and now and median(now) >= SLOWER * median(old)
        if is_slower and statistics.p_slower(old, now) <= alpha:
            yield f"slower {what}: {duration(median(now))}, was {duration(median(old))}"
    for outcome in ("inconclusive", "wrong-result"):
        if trouble := before.account(outcome):
            yield f"the baseline has {trouble}"
    if (before.cell.command, before.cell.probe) != (after.cell.command, after.cell.probe):
        yield f"the command or its probe differs; the baseline ran: {before.cell.command}"


def _unproven(before: Tally, after: Tally, alpha: float) -> Iterator[str]:
    """A change that anyone would see in the table, and that the test cannot tell from chance."""
    if {before.hangs / before.answers, after.hangs / after.answers} == {0, 1}:
        change = "never hanging to always" if after.hangs else "always hanging to never"
        needed = statistics.trials_needed_for_a_flip(alpha)
        yield f"it went from {change}; telling that from chance needs {needed} trials in each run"
    elif after.hangs and not before.hangs:
        yield "it hung, and did not in the baseline; that may be chance"


def _trials_needed(before: Tally, after: Tally, alpha: float) -> int | None:
    if _one_hang_counts(before):
        needed = statistics.trials_needed_for_one_hang()
        return needed if after.answers < needed else None
    enough = statistics.power(before.answers, after.answers, alpha) >= POWER
    return None if enough else statistics.trials_needed(alpha)


def too_few(needed: int) -> str:
    return (
        f"too few trials: catching a rise from 0% to {RISE:.0%}, {POWER:.0%} of the time, "
        f"needs {needed} in each run"
    )
