"""The fleet command on a real Slurm."""

import json
import os
import signal

import pytest

from tests.integration.slurm import cluster
from tests.regression.support import NIGHTLY, edit_manifest, nightly
from tests.support import running, wait_until

CELL = ("--trigger", "lazy-load", "--ranks", 2)


@pytest.fixture
def slurm():
    with cluster() as started:
        yield started


def fleet(slurm, out, *options, nodes="n[1-2]", code=0):
    arguments = ("fleet", "--nodes", nodes, "--out", out, *options)
    return nightly(*arguments, code=code, SLURM_CONF=slurm.environment["SLURM_CONF"]).stdout


def nodes_in(out):
    return {node["name"]: node for node in json.loads((out / "fleet.json").read_text())["nodes"]}


def states(out):
    return {name: node["state"] for name, node in nodes_in(out).items()}


def test_each_node_runs_and_the_results_merge(slurm, tmp_path):
    old, new = tmp_path / "old", tmp_path / "100% new"
    fleet(slurm, old, "--driver", "sim-fixed", "--trials", 5, *CELL)
    text = fleet(slurm, new, "--driver", "sim", "--trials", 5, "--budget", "10m", *CELL)
    assert states(new) == {"n1": "finished", "n2": "finished"}
    assert "on n1, n2" in text and "10/10" in text and "SIMULATED" in text
    cells = json.loads(nightly("compare", old, new, "--json", code=1).stdout)["cells"]
    assert [(c["node"], c["verdict"]) for c in cells] == [
        ("n1", "regression"),
        ("n2", "regression"),
    ]


def test_a_node_that_fails_and_one_that_slurm_refuses_are_shown_as_such(slurm, tmp_path):
    command = ("--command", 'test "$SLURMD_NODENAME" = n1', "--trials", 1)
    text = fleet(slurm, tmp_path, *command, nodes="n[1-3]", code=2)
    assert states(tmp_path) == {"n1": "finished", "n2": "failed", "n3": "never-started"}
    assert "exited with code 1" in text and "Invalid node name" in text


def test_a_node_that_never_starts_does_not_pass_on_last_nights_run(slurm, tmp_path):
    command = ("--command", "true", "--trials", 1)
    fleet(slurm, tmp_path, *command)
    for node in ("n1", "n2"):
        edit_manifest(tmp_path / "nodes" / node, ended=0)
    slurm.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=repair")
    fleet(slurm, tmp_path, *command, "--start-timeout", 8, code=2)
    assert states(tmp_path) == {"n1": "finished", "n2": "never-started"}
    assert not slurm.run("squeue", "--noheader", "--states=PENDING")
    (baseline,) = tmp_path.glob("nodes/n1/earlier/*")
    assert "node n2: no run" in nightly("compare", baseline, tmp_path, code=2).stdout


def test_a_node_that_goes_down_in_mid_run_has_failed_and_a_stop_cancels_the_rest(slurm, tmp_path):
    command = f'touch "{tmp_path}/$SLURMD_NODENAME"; sleep 100'
    arguments = (
        "fleet",
        "--nodes",
        "n1,n2",
        "--out",
        out := tmp_path / "out",
        "--command",
        command,
    )
    with running(*NIGHTLY, *arguments, ready=None, env=slurm.environment) as process:
        wait_until(lambda: {"n1", "n2"} <= set(os.listdir(tmp_path)), "both commands")
        slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=power")
        wait_until(lambda: states(out)["n2"] == "failed", "the failure", timeout=60)
        assert "NODE_FAIL" in nodes_in(out)["n2"]["detail"]
        process.send_signal(signal.SIGTERM)
        process.wait(30)
    assert "cancelled" in nodes_in(out)["n1"]["detail"]
    assert not slurm.run("squeue", "--noheader", "--states=RUNNING")
