"""How evidence becomes an outcome, and outcomes an exit code."""

import numpy as np
import pytest
from msgspec.structs import replace

from hangdog.errors import HangdogError
from hangdog.model.report import Finding, Report
from repro.messages import Done
from repro.scenario import Scenario, Shape
from repro.series import Series
from repro.summary import results
from repro.trial import TOLERANCE, Trial, judge_completed
from repro.watch import PATIENCE_SECONDS, is_hang
from repro.worker.model import Model, narrow, widen


def trial(outcome, mitigation="none"):
    cell = {"trigger": "lazy-load", "schedule": "forced", "gpus": 4, "ranks": 4}
    return Trial(**cell, mitigation=mitigation, outcome=outcome)


@pytest.mark.parametrize(
    ("state", "cause", "ahead", "quiet", "hang"),
    [
        ("deadlock", "cuda-lazy-loading", [2], 0.1, True),
        ("deadlock", "cuda-lazy-loading", [0], 0.1, False),  # rank 2's GPU may just be slow
        ("deadlock", "cuda-lazy-loading", [0], PATIENCE_SECONDS, True),
        ("stall", "collective-missing-rank", [2], 0.1, False),
        ("stall", "collective-missing-rank", [2], PATIENCE_SECONDS, True),
        ("stall", "gpu-kernel-stuck", [], 1e6, False),
        ("stall", "process-stopped", [2], 1e6, False),
        ("slow", "warming-up", [2], 1e6, False),
        ("unknown", None, [2], 1e6, False),
        ("ok", None, [2], 1e6, False),
    ],
)
def test_time_alone_never_makes_a_hang(state, cause, ahead, quiet, hang):
    finding = Finding(cause=cause, state=state, evidence="inferred", summary="", ranks=[2])
    report = Report(state=state, findings=[finding] if cause else [])
    assert is_hang(report, Scenario(), ahead, quiet) == hang


@pytest.mark.parametrize(
    ("error", "race", "ending", "outcome"),
    [
        (0.005, "behind", None, "clean"),
        (0.005, "prevented", "peers", "clean"),
        (0.005, None, None, "clean"),
        (0.005, "missed", None, "inconclusive"),
        (0.005, "behind", "limit", "inconclusive"),
        (0.5, "behind", "limit", "inconclusive"),
        (0.5, "missed", None, "wrong-result"),
        (None, "behind", None, "wrong-result"),
    ],
)
def test_one_rank_decides_a_completed_trial(error, race, ending, outcome):
    judged = trial("error")
    good = Done(0, 0.005, 1.0, 0.1, None, ending and "peers")
    judge_completed(judged, [good, Done(1, error, 1.0, 0.1, race, ending)])
    assert judged.outcome == outcome


@pytest.mark.parametrize("ranks", [2, 4, 16])
def test_the_check_notices_one_lost_rank_and_no_rounding(ranks):
    whole, lacking = (Model(Shape(), ranks, lambda: None) for _ in range(2))
    lacking.down[-1] = 0
    result = lacking._layer(lacking._layer(widen(lacking.input)))
    assert whole.error(narrow(whole.reference)) < TOLERANCE / 4
    assert whole.error(narrow(result)) > TOLERANCE * 2
    assert whole.error(narrow(result * np.float32("nan"))) is None


@pytest.mark.parametrize(
    ("outcomes", "expect", "code"),
    [
        ("hang clean not-applicable", None, 0),
        ("clean not-applicable", "clean", 0),
        ("clean hang", "clean", 1),
        ("clean error", "hang", 1),
        ("clean wrong-result error", None, 1),
        ("clean inconclusive", "clean", 2),
        ("hang error", None, 2),
        ("not-applicable", "clean", 2),
    ],
)
def test_exit_codes(outcomes, expect, code):
    series = Series(shape=Shape(), notes=[], trials=list(map(trial, outcomes.split())))
    assert series.exit_code(expect) == code


@pytest.mark.parametrize(("without", "verdict"), [("hang", "yes"), ("clean", "no hang to cure")])
def test_nothing_counts_as_a_cure_on_a_driver_that_does_not_hang(without, verdict):
    series = Series(shape=Shape(), notes=[], trials=[trial(without), trial("clean", "barrier")])
    (row,) = (line for line in results(series).splitlines() if line.startswith("barrier "))
    assert verdict in row


def test_several_triggers_get_a_column():
    trials = [trial("hang"), replace(trial("clean"), trigger="free")]
    rows = [
        line.split() for line in results(Series(shape=Shape(), notes=[], trials=trials)).split("\n")
    ]
    assert ["free", "none", "-", "clean", "-", "-"] in rows


def test_a_natural_schedule_expects_less_of_loading_early():
    assert Scenario(mitigation="eager").expected_clean
    assert not Scenario(mitigation="eager", schedule="natural").expected_clean
    assert Scenario(mitigation="warmup", schedule="natural").expected_clean


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(HangdogError, match=r"unknown trigger 'lazy'\nChoose from: lazy-load"):
        Scenario(trigger="lazy")
