"""Every trigger against every mitigation."""

import pytest

from repro.scenario import Scenario
from tests.repro.support import assert_names_the_leader, series_of, tp_hang, trial_of

EVERYTHING = ("--trigger", "all", "--mitigation", "all")
CURE_ALL = {"barrier", "nccl-group-launch", "single-thread", "process-per-gpu"}
CLEAN = {
    "lazy-load": CURE_ALL | {"warmup", "eager", "preload"},
    "cublas-first-use": CURE_ALL | {"warmup"},
    "free": CURE_ALL,
    "host-alloc": CURE_ALL,
}


def assert_as_modelled(trial):
    clean = trial["mitigation"] in CLEAN[trial["trigger"]]
    assert (
        Scenario(trigger=trial["trigger"], mitigation=trial["mitigation"]).expected_clean == clean
    )
    if trial["gpus"] == 1 and trial["mitigation"] in ("nccl-group-launch", "process-per-gpu"):
        assert trial["outcome"] == "not-applicable"
    elif clean:
        assert trial["outcome"] == "clean", trial
    else:
        assert_names_the_leader(trial)


@pytest.mark.parametrize("trigger", CLEAN)
def test_each_cell_on_the_simulator(trigger):
    trials = series_of("--trigger", trigger, "--mitigation", "all")["trials"]
    assert len(trials) == 8
    for trial in trials:
        assert_as_modelled(trial)
        assert trial["loading"] == ("eager" if trial["mitigation"] == "eager" else "lazy")
    assert len({trial["signature"] for trial in trials if trial["outcome"] == "hang"}) <= 2


def test_every_cell_is_clean_on_the_fixed_simulator():
    trials = series_of(*EVERYTHING, "--expect", "clean", driver="sim-fixed")["trials"]
    assert [trial["outcome"] for trial in trials] == ["clean"] * 32


@pytest.mark.parametrize("gpus", [2, 8])
def test_other_numbers_of_gpus(gpus):
    first, second = series_of("--gpus", gpus, "--trials", 2)["trials"]
    assert_names_the_leader(first)
    assert_names_the_leader(second)
    assert first["signature"] == second["signature"]
    assert trial_of("--gpus", gpus, "--mitigation", "process-per-gpu")["outcome"] == "clean"


def test_one_gpu():
    trials = series_of("--gpus", 1, "--mitigation", "all")["trials"]
    trials += series_of("--gpus", 1, "--trigger", "all", "--mitigation", "warmup")["trials"]
    for trial in trials:
        assert_as_modelled(trial)
        assert trial["kernel_ending"] == {"clean": "peers", "hang": "abort"}.get(trial["outcome"])


def test_a_natural_schedule_always_gives_an_answer():
    for trial in series_of("--schedule", "natural", "--trials", 3)["trials"]:
        assert trial["race"] is None
        assert trial["outcome"] == "clean" or trial["released_by_abort"]
    assert trial_of("--schedule", "natural", driver="sim-fixed")["outcome"] == "clean"


def test_the_table_of_a_simulation_only_expects():
    text = tp_hang("--driver", "sim", "--gpus", 2, "--mitigation", "all").stdout
    rows = [line.split() for line in text.splitlines() if line.startswith("lazy-load")]
    assert [row[2:4] for row in rows] == [["-", "hang"]] + [["yes", "clean"]] * 7
    assert "Expected to cure" in text


@pytest.mark.gpu
def test_a_real_gpu_gives_an_answer():
    result = tp_hang(
        "--driver", "real", "--gpus", 1, "--mitigation", "barrier", "--expect", "clean"
    )
    if "cannot load the NVIDIA driver" in result.stderr:
        pytest.skip("no NVIDIA driver")
    assert result.returncode == 0, result.stdout + result.stderr
