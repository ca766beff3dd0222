"""`hangdog dump --slurm-job` on a real Slurm of two nodes."""

import signal
import subprocess

import pytest

from tests.integration.slurm import cluster
from tests.support import HANGDOG, PROGRAMS, hangdog, report_of, require, running, wait_until

IDLE = "sh -c 'echo ready; exec sleep 120'"


@pytest.fixture(scope="module")
def daemons():
    # srun gives up on a silent node after the sum of these, 20 s by default.
    with cluster(settings="MessageTimeout=5\nBatchStartTimeout=1\n") as slurm:
        yield slurm


@pytest.fixture
def slurm(daemons):
    yield daemons
    daemons.cancel_jobs()


def start(slurm, script, ready, *options):
    job = slurm.submit(script, "--nodes=2", *options)
    wait_until(lambda: slurm.output(job).count("ready") == ready, "the job to start", 120)
    return job


def dump(slurm, job, *options, **variables):
    return report_of("dump", "--slurm-job", job, *options, env=slurm.environment | variables)


def assert_nothing_is_left(slurm, job):
    ours = ("squeue", "--noheader", "--steps", f"--jobs={job}", "--format=%j")
    wait_until(lambda: "hangdog" not in slurm.run(*ours), "our steps to end")
    assert slurm.run("squeue", "--noheader", f"--jobs={job}", "--format=%T") == "RUNNING\n"


def test_the_missing_rank_is_found_on_another_node(slurm, tmp_path):
    program = f"{require('torch/bin/python')} {PROGRAMS}/devices/slurm_rank.py {tmp_path}/store"
    job = start(slurm, f"srun {program}", 3, "--ntasks=3")
    report = wait_until(lambda: (r := dump(slurm, job))["state"] == "stall" and r, "the stall")
    finding = report["findings"][0]
    assert (finding["cause"], finding["ranks"]) == ("collective-missing-rank", [2])
    ranks = [(p["rank"], p["host"]) for p in report["processes"] if p["rank"] is not None]
    assert sorted(ranks) == [(0, "n1"), (1, "n1"), (2, "n2")]
    assert not any("slurm_agent" in p["command"] for p in report["processes"])
    assert_nothing_is_left(slurm, job)


def test_a_healthy_job_that_holds_every_cpu_from_inside_another_allocation(slurm):
    job = start(slurm, f"srun {IDLE}", 4, "--ntasks=4")
    report = dump(slurm, job, SLURM_JOB_ID="999", SLURM_NTASKS="64", SLURM_LABELIO="1")
    assert (report["state"], report["findings"], report["gaps"]) == ("ok", [], [])
    sleepers = [p["host"] for p in report["processes"] if p["name"] == "sleep"]
    assert sleepers == ["n1", "n1", "n2", "n2"]
    assert_nothing_is_left(slurm, job)


def test_a_node_without_processes_is_no_finding(slurm):
    report = dump(slurm, start(slurm, IDLE, 1))
    assert (report["state"], report["gaps"]) == ("ok", ["n2: the job has no process on this node"])


def test_a_node_that_does_not_answer_is_a_finding_and_the_rest_is_delivered(slurm):
    job = start(slurm, f"srun {IDLE}", 2)
    with slurm.frozen("n2"):
        report = dump(slurm, job)
        assert_nothing_is_left(slurm, job)
    (finding,) = report["findings"]
    assert (report["state"], finding["cause"]) == ("stall", "node-unresponsive")
    assert finding["values"] == {"nodes": "n2"}
    assert {process["host"] for process in report["processes"]} == {"n1"}


def test_the_deadline_holds_when_slurm_would_wait_longer(slurm):
    job = start(slurm, f"srun {IDLE}", 2)
    with slurm.frozen("n1"), slurm.frozen("n2"):
        (finding,) = dump(slurm, job, "--slurm-timeout", 1)["findings"]
    assert finding["summary"] == "nodes n1, n2 did not answer"
    assert finding["chain"][0]["detail"] == "nothing started there within 2 s"
    assert_nothing_is_left(slurm, job)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_dump_leaves_nothing(slurm, number):
    job = start(slurm, f"srun {IDLE}", 2)
    command = [*HANGDOG, "dump", "--slurm-job", job, "--samples", 400]
    options = {"ready": None, "stdout": subprocess.DEVNULL, "env": slurm.environment}
    with running(*command, **options) as process:
        wait_until(lambda: len(slurm.steps(job)) == 4, "our steps to start")
        process.send_signal(number)
        process.wait()
    assert_nothing_is_left(slurm, job)


def test_nodes_that_cannot_run_hangdog_are_not_called_unresponsive(slurm, tmp_path):
    job = start(slurm, f"srun {IDLE}", 2)
    broken = "import os\nif os.environ.get('SLURMD_NODENAME') in {}: raise SystemExit('no good')"
    (tmp_path / "sitecustomize.py").write_text(broken.format(["n2"]))
    report = dump(slurm, job, PYTHONPATH=str(tmp_path))
    assert (report["state"], report["findings"]) == ("unknown", [])
    assert any(gap.startswith("n2: ") and "no good" in gap for gap in report["gaps"])
    (tmp_path / "sitecustomize.py").write_text(broken.format(["n1", "n2"]))
    environment = slurm.environment | {"PYTHONPATH": str(tmp_path)}
    result = hangdog("dump", "--slurm-job", job, env=environment)
    assert result.returncode == 2 and f"no node of job {job} could be dumped" in result.stderr


def test_jobs_that_cannot_be_dumped(slurm):
    array = slurm.submit(IDLE, "--array=1-2")
    held = slurm.submit(IDLE, "--hold")
    wait_until(lambda: len(slurm.run("squeue", "-h", "-tR").splitlines()) == 2, "the array")
    for job, words in (
        (array, "is an array"),
        (held, "is pending, not running"),
        ("99999", "Invalid job id"),
        ("1,2", "is not a Slurm job id"),
    ):
        result = hangdog("dump", "--slurm-job", job, env=slurm.environment)
        assert result.returncode == 2 and words in result.stderr
    assert wait_until(lambda: dump(slurm, f"{array}_1")["threads"], "the task's dump")
