import json

import pytest

from tests.repro.support import assert_names_the_leader, fault, series_of, tp_hang, trial_of


def test_the_main_job_hangs_and_names_rank_2(tmp_path):
    series = series_of("--gpus", 4, "--expect", "hang", "--out", tmp_path, SLURM_PROCID="7")
    (trial,) = series["trials"]
    assert_names_the_leader(trial)
    assert (series["format"], series["driver"]["simulated"]) == (1, True)
    assert (trial["trigger"], trial["mitigation"]) == ("lazy-load", "none")
    assert trial["signature"] and trial["signature"] == trial["report"]["signature"]
    ranks = [thread["rank"] for thread in trial["report"]["threads"] if thread["rank"] is not None]
    assert sorted(ranks) == [0, 1, 2, 3]
    assert [device["busy_percent"] for device in trial["report"]["devices"]] == [0, 0, 100, 0]

    assert json.loads((tmp_path / "run.json").read_text()) == series
    saved = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.name for path in saved} >= {"report.json", "report.txt", "report.html", "run.txt"}
    assert all("SIMULATED" in path.read_text() for path in saved)


def test_text_says_that_it_is_simulated_first_and_last_and_what_it_cleared():
    inherited = {"NCCL_LAUNCH_MODE": "GROUP", "CUDA_MODULE_LOADING": "EAGER"}
    arguments = "--driver", "sim", "--expect", "clean", "--all-threads"
    result = tp_hang(*arguments, HANGDOG_SIM_FIXED="1", CUDA_DISABLE_PTX_JIT="1", **inherited)
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (1, "tp_hang: expected clean, got hang\n")
    assert result.stdout.count("stand-in libraries ran") == 2
    assert "idle threads" not in result.stdout
    assert lines[0].startswith("SIMULATED") and lines[-1].startswith("SIMULATED")
    assert "CUDA_DISABLE_PTX_JIT, CUDA_MODULE_LOADING, NCCL_LAUNCH_MODE" in lines[1]
    for text in ("held by rank-2", "Outcome: hang", "freed every rank"):
        assert text in result.stdout


def test_the_harness_causes_no_hang_by_itself():
    series = series_of("--expect", "clean", driver="sim-fixed")
    (trial,), machine = series["trials"], series["driver"]
    assert (trial["outcome"], trial["race"], trial["report"]) == ("clean", "behind", None)
    assert all(seconds > 0 for seconds in trial["timings"].values())
    assert (machine["name"], machine["loading"], len(machine["gpus"])) == ("sim-fixed", "lazy", 4)
    assert machine["cuda"]["version"] == "12.2"
    assert len({machine[name]["build_id"] for name in ("cuda", "cublas", "nccl")}) == 3


def test_one_gpu_shows_the_mechanism_and_says_what_it_cannot_show():
    trial = trial_of("--gpus", 1, "--ranks", 4)
    assert_names_the_leader(trial)
    assert trial["kernel_ending"] == "abort"
    assert any("no lock across devices" in note for note in trial["report"]["notes"])


def test_a_mitigation_that_needs_nccl_does_not_apply_to_one_gpu():
    series = series_of("--gpus", 1, "--mitigation", "process-per-gpu")
    assert series["trials"][0]["outcome"] == "not-applicable"
    assert len(series["driver"]["gpus"]) == 1


# With the tests above, these make every call that the harness has. The strict stand-ins end a
# worker that holds the GIL in a blocking call, or calls anything that driver 535 lacks.
@pytest.mark.parametrize(
    ("trigger", "mitigation", "race"),
    [
        ("lazy-load", "preload", "behind"),
        ("free", "barrier", "prevented"),
        ("host-alloc", "single-thread", "prevented"),
    ],
)
def test_cures_need_nothing_new_and_never_block_with_the_gil(trigger, mitigation, race):
    trial = trial_of("--gpus", 3, "--trigger", trigger, "--mitigation", mitigation)
    assert (trial["outcome"], trial["race"]) == ("clean", race)
    assert 0 < trial["numeric_error"] < 0.01


@pytest.mark.parametrize(
    "call",
    [
        "ctypes.PyDLL('libcuda.so.1').cuStreamSynchronize(ctypes.c_void_p(self.stream.handle))",
        "driver.cuFuncLoad(0)",
    ],
)
def test_a_call_with_the_gil_or_past_driver_535_would_fail_these_tests(tmp_path, call):
    code = f"""
        import ctypes
        from cuda.bindings import driver
        from repro.worker.block import Block
        Block.softmax = lambda self: {call}
    """
    trial = trial_of("--gpus", 2, code=2, **fault(tmp_path, code))
    assert (trial["outcome"], trial["gpu_lost"]) == ("error", False)
    assert "simulated GPU:" in trial["detail"]


def test_a_missing_step_is_a_wrong_result(tmp_path):
    code = """
        from repro.worker.block import Block
        Block.activate = lambda self: None
    """
    assert trial_of("--gpus", 2, code=1, **fault(tmp_path, code))["outcome"] == "wrong-result"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--gpus 0", "Use a number from"),
        ("--gpus 99", "from 1 to 16"),
        ("--ranks 99", "ranks is 99"),
        ("--timeout 1e30", "up to 86400"),
        ("--out /dev/null", "it is a file"),
        ("--out /proc/self", "Choose another --out"),
        ("--tokens 2048 --heads 128", "fewer tokens"),
        ("--gpus 2 --ranks 4", "--gpus 1"),
        ("--trials 0", "--trials is 0"),
        ("--timeout nan", "positive"),
        ("--hidden 100", "multiple of 8"),
        ("--hidden 4096 --ffn 4096 --tokens 512", "the simulator takes up to"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(arguments, complaint):
    result = tp_hang("--driver", "sim", "--json", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr and "Traceback" not in result.stderr
