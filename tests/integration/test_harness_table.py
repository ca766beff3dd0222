"""Every trigger against every mitigation."""

import pytest

from repro.scenario import MITIGATIONS, Scenario
from tests.repro.support import assert_names_the_leader, series_of, tp_hang, trial_of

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
def test_each_cell_on_the_simulator(trigger, tmp_path):
    trials = series_of("--trigger", trigger, "--mitigation", "all", "--out", tmp_path)["trials"]
    assert len(trials) == 8
    for trial in trials:
        assert_as_modelled(trial)
        assert trial["loading"] == ("eager" if trial["mitigation"] == "eager" else "lazy")
    assert len({trial["signature"] for trial in trials if trial["outcome"] == "hang"}) <= 2

    lines = (tmp_path / "run.txt").read_text().splitlines()
    rows = [line for line in lines if line.partition(" ")[0] in MITIGATIONS]
    assert {row.split()[0] for row in rows if " yes " in row} == CLEAN[trigger]
    assert len(rows) == 8 and max(map(len, rows)) <= 80
    assert any("Expected to cure" in line for line in lines)


@pytest.mark.parametrize("mitigation", sorted(set(MITIGATIONS) - CURE_ALL))
def test_every_cell_that_hangs_is_clean_on_the_fixed_simulator(mitigation):
    series = series_of("--trigger", "all", "--mitigation", mitigation, driver="sim-fixed")
    assert [trial["outcome"] for trial in series["trials"]] == ["clean"] * 4


@pytest.mark.parametrize("gpus", [2, 8])
def test_other_numbers_of_gpus(gpus):
    first, second = series_of("--gpus", gpus, "--trials", 2)["trials"]
    assert_names_the_leader(first)
    assert_names_the_leader(second)
    assert first["signature"] == second["signature"]
    assert trial_of("--gpus", gpus, "--mitigation", "process-per-gpu")["outcome"] == "clean"


def test_one_gpu():
    trials = series_of("--gpus", 1, "--mitigation", "all")["trials"]
    trials.append(trial_of("--gpus", 1, "--trigger", "free", "--mitigation", "warmup"))
    for trial in trials:
        assert_as_modelled(trial)
        assert trial["kernel_ending"] == {"clean": "peers", "hang": "abort"}.get(trial["outcome"])


def test_a_natural_schedule_always_gives_an_answer():
    for trial in series_of("--schedule", "natural", "--trials", 3)["trials"]:
        assert trial["race"] is None
        assert trial["outcome"] == "clean" or trial["released_by_abort"]
    assert trial_of("--schedule", "natural", driver="sim-fixed")["outcome"] == "clean"


@pytest.mark.gpu
def test_a_real_gpu_gives_an_answer():
    result = tp_hang(
        "--driver", "real", "--gpus", 1, "--mitigation", "barrier", "--expect", "clean"
    )
    if "cannot load the NVIDIA driver" in result.stderr:
        pytest.skip("no NVIDIA driver")
    assert result.returncode == 0, result.stdout + result.stderr
