"""Runs of the harness on the simulated drivers."""

import socket
import sys

import pytest

from repro.regression.comparison import compare, open_side
from tests.regression.support import everything_in, manifest, nightly, records
from tests.repro.support import fault
from tests.support import ROOT


def run(out, driver, trials, *options, **others):
    cell = ("--trigger", "lazy-load", "--ranks", 2)
    return nightly(
        "run", "--out", out, "--driver", driver, "--trials", trials, *cell, *options, **others
    )


def test_the_hang_coming_back_is_a_regression_and_its_going_an_improvement(tmp_path):
    for driver, trials in (("sim-fixed", 7), ("sim", 3)):  # p is 1 in 120
        assert "SIMULATED" in run(tmp_path / driver, driver, trials).stdout
    fixed, hanging = open_side(tmp_path / "sim-fixed"), open_side(tmp_path / "sim")
    assert compare(fixed, hanging).verdict == "regression"
    assert compare(hanging, fixed).verdict == "improvement"
    assert compare(hanging, hanging).verdict == compare(fixed, fixed).verdict == "no-change"

    # Three processes, each with addresses of its own, have one hang.
    (report,) = (tmp_path / "sim" / "hangs").iterdir()
    assert compare(fixed, hanging).reports == [str(report / "report.txt")]
    assert {record["signature"] for record in records(tmp_path / "sim")} == {report.name}
    assert all(manifest(tmp_path / "sim")["machine"][name]["build_id"] for name in ("cuda", "nccl"))
    stored = everything_in(tmp_path / "sim")
    for private in (f"{ROOT}/", f"{sys.prefix}/lib/python", tmp_path, f'"{socket.gethostname()}"'):
        assert str(private) not in stored


# The first worker only describes the machine; the fault strikes those after the first trial.
AFTER_ONE_TRIAL = """
    if os.path.exists({trials!r}) and os.path.getsize({trials!r}):
        {fault}
"""
NEW_CUBLAS = "from repro.gpu import blas; blas.version = lambda: (12, 9, 9)"


@pytest.mark.parametrize(
    ("code", "words"),
    [("os._exit(3)", "did not come back"), (NEW_CUBLAS, "changed during the run")],
)
def test_a_lost_gpu_or_a_new_driver_ends_the_run_as_an_error(tmp_path, code, words):
    out = tmp_path / "out"
    if "blas" in code:
        code = f"from repro.gpu import libraries; libraries.load('sim', 2); {code}"
    variables = fault(
        tmp_path, AFTER_ONE_TRIAL.format(trials=str(out / "trials.jsonl"), fault=code)
    )
    assert words in run(out, "sim-fixed", 9, code=2, **variables).stderr
    assert [record["outcome"] for record in records(out)] == ["clean", "error"]
    assert compare(open_side(out), open_side(out)).exit_code == 2
