"""The statistics, against values that owe nothing to SciPy, and over many simulated nights."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest

from repro.regression import statistics
from repro.regression.comparison import compare
from repro.regression.settings import DEFAULT_TRIALS
from tests.regression.support import BARE, CELLS, DEFAULT_CELLS, made_up_run

TESTED = [cell.name for cell in DEFAULT_CELLS if not cell.expected_clean]


def at_least(hangs, trials, rate):
    return sum(
        comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(hangs, trials + 1)
    )


def exact_fisher(hangs_before, before, hangs, trials):
    total = hangs_before + hangs
    ways = sum(comb(trials, k) * comb(before, total - k) for k in range(hangs, total + 1))
    return Fraction(ways, comb(before + trials, total))


@pytest.mark.parametrize(
    ("hangs", "trials"), [(0, 1), (1, 1), (0, 170), (1, 170), (17, 170), (5, 5)]
)
def test_each_end_of_an_interval_leaves_its_tail(hangs, trials):
    low, high = statistics.interval(hangs, trials)
    assert at_least(hangs, trials, low) == pytest.approx(0.025) if hangs else low == 0
    assert (
        at_least(hangs + 1, trials, high) == pytest.approx(0.975) if hangs < trials else high == 1
    )


@pytest.mark.parametrize(
    "table", [(1, 4, 3, 4), (0, 5, 5, 5), (0, 170, 11, 170), (9, 30, 2, 170), (0, 9, 0, 9)]
)
def test_fishers_test_counts_tables(table):
    assert statistics.fisher(*table) == pytest.approx(float(exact_fisher(*table)))


def test_holms_correction_steps_down_and_never_falls():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("before", "trials"), [(170, 170), (20, 170), (170, 40), (3, 3)])
def test_power_is_the_chance_of_enough_hangs(before, trials):
    alpha = 0.01 / 16
    enough = (k for k in range(trials + 1) if exact_fisher(0, before, k, trials) <= alpha)
    expected = at_least(next(enough, trials + 1), trials, 0.1)
    assert statistics.power(before, trials, alpha) == pytest.approx(expected)


def test_the_default_count_is_enough_for_the_default_matrix():
    assert 150 < statistics.trials_needed(0.01 / len(DEFAULT_CELLS)) <= DEFAULT_TRIALS
    assert 0.9 ** (needed := statistics.trials_needed_for_one_hang()) <= 0.05 < 0.9 ** (needed - 1)


def share_of_alarms(before, after, nights):
    """Each night draws a new baseline too. Cells that have no rate given never hang."""
    random = np.random.default_rng(6)

    def night(rates):
        hangs = {name: int(random.binomial(DEFAULT_TRIALS, rates.get(name, 0))) for name in CELLS}
        return {None: made_up_run(hangs)}

    codes = [compare(night(before), night(after)).exit_code for _ in range(nights)]
    assert set(codes) <= {0, 1}
    return sum(codes) / nights


@pytest.mark.parametrize("rate", [0, 0.005, 0.05, 0.5])
def test_at_most_one_night_in_a_hundred_is_a_false_alarm(rate):
    rates = dict.fromkeys(TESTED, rate)
    assert share_of_alarms(rates, rates, 1000 if rate else 10) <= 0.01


def test_a_rise_from_none_to_a_tenth_is_caught():
    assert share_of_alarms({}, {BARE: 0.1}, 3000) >= 0.95
