"""Exact intervals and tests. Importing this costs SciPy's start-up, which `run` never pays."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
from scipy import stats

ALPHA = 0.01  # the chance of any false alarm in one comparison
CONFIDENCE = 0.95
# "Enough trials" catch a rise from no hangs to RISE, with the chance POWER.
RISE, POWER = 0.10, 0.95
_MOST_NEEDED = 1000  # enough for more cells than any fleet has


@cache
def interval(hangs: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's, two-sided."""
    tail = (1 - CONFIDENCE) / 2
    low = stats.beta.ppf(tail, hangs, trials - hangs + 1) if hangs else 0
    high = stats.beta.isf(tail, hangs + 1, trials - hangs) if hangs < trials else 1
    return float(low), float(high)


@cache
def fisher(hangs_before: int, trials_before: int, hangs: int, trials: int) -> float:
    """The one-sided p-value for a rise."""
    everything, all_hangs = trials_before + trials, hangs_before + hangs
    return float(stats.hypergeom.sf(hangs - 1, everything, all_hangs, trials))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values, in the same order."""
    order = sorted(range(len(p_values)), key=p_values.__getitem__)
    scaled = (min(1.0, (len(order) - rank) * p_values[i]) for rank, i in enumerate(order))
    adjusted = dict(zip(order, accumulate(scaled, max), strict=True))
    return [adjusted[i] for i in range(len(order))]


@cache
def power(trials_before: int, trials: int, alpha: float) -> float:
    """The chance that Fisher's test catches a rise from no hangs to RISE."""
    # With no hang in the baseline, p is the chance that each hang falls on the candidate.
    earlier = np.arange(trials)
    p_values = np.cumprod((trials - earlier) / (trials_before + trials - earlier))
    missed = np.count_nonzero(p_values > alpha)
    return float(stats.binom.sf(missed, trials, RISE))


@cache
def trials_needed(alpha: float) -> int:
    """In each run. Power is a sawtooth in the count, so this is where it stays above POWER."""
    return 1 + next(n for n in range(_MOST_NEEDED, 0, -1) if power(n, n, alpha) < POWER)


def trials_needed_for_one_hang() -> int:
    return int(np.ceil(np.log1p(-POWER) / np.log1p(-RISE)))


def trials_needed_for_a_flip(alpha: float) -> int:
    """In each run, to tell "always" from "never"."""
    return next(n for n in range(1, _MOST_NEEDED) if fisher(0, n, n, n) <= alpha)


def p_slower(before: Sequence[float], after: Sequence[float]) -> float:
    """Mann and Whitney's test, one-sided: times are not normal."""
    return float(stats.mannwhitneyu(after, before, alternative="greater").pvalue)
