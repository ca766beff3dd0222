"""What each way of failing becomes. The real Slurm is in integration/test_slurm_dump.py."""

import pytest

from hangdog.diagnosis.engine import diagnose
from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.model.threads import Frame, Process, Thread
from hangdog.render.stored import from_json, to_json
from hangdog.slurm import collect, job
from hangdog.slurm.node import GREETING
from hangdog.slurm.steps import Answer

THREAD = Thread("t7", "p7", 7, 7, state="sleeping", frames=(Frame("pause"),), motion="still")
HEALTHY = GREETING + to_json(Report(state="ok", processes=[Process("p7", 7)], threads=[THREAD]))
LAUNCH = "srun: error: Task launch for StepId=1.4 failed on node n2: "


@pytest.fixture
def report_with(monkeypatch):
    """The report of a healthy n1, and of further nodes that answer as given."""

    def run(*others):
        answers = [
            Answer(job.Node(f"n{number}", "1"), *answer)
            for number, answer in enumerate([(HEALTHY, "", False), *others], 1)
        ]
        monkeypatch.setattr(collect, "nodes_of", lambda _: [answer.node for answer in answers])
        monkeypatch.setattr(collect, "run_agents", lambda *_: reversed(answers))
        return from_json(to_json(diagnose(collect.collect_job("1", 5, 30))))

    return run


def test_nodes_with_the_same_pids_stay_apart_and_a_prolog_may_print(report_with):
    report = report_with((b"welcome\n" + HEALTHY, "", False))
    assert [process.host for process in report.processes] == ["n1", "n2"]
    assert (report.state, len({thread.id for thread in report.threads})) == ("ok", 2)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((b"", LAUNCH + "Communication connection failure", False), "Communication connection"),
        ((b"", "", True), "nothing started there within 30 s"),
        ((GREETING, "", True), "did not end within 30 s"),
        ((GREETING, "srun: error: n2: task 0: Alarm clock", False), "did not end within 30 s"),
    ],
)
def test_silence_is_a_finding(report_with, answer, words):
    (finding,) = report_with(answer).findings
    assert (finding.cause, finding.summary) == ("node-unresponsive", "node n2 did not answer")
    assert words in finding.chain[0].detail


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((GREETING, "hangdog: no permission to read pid 7", False), "no permission"),
        ((b"", "srun: Job 1 step creation temporarily disabled, retrying", True), "step creation"),
        ((b"", LAUNCH + "Invalid job credential", False), "Invalid job credential"),
        ((b"", "slurmstepd: error: execve(): python: No such file", False), "Install hangdog"),
        ((HEALTHY[:-9], "", False), "not a whole report"),
    ],
)
def test_an_error_blames_no_node_but_leaves_the_state_open(report_with, answer, words):
    report = report_with(answer)
    assert (report.state, report.findings) == ("unknown", [])
    assert any(gap.startswith("n2: ") and words in gap for gap in report.gaps)


def test_many_silent_nodes_are_one_finding(report_with):
    (finding,) = report_with(*[(b"", "", True)] * 20).findings
    assert finding.summary.endswith("n9 and 12 more did not answer")
    assert len(finding.values["nodes"].split(",")) == 20


def test_a_machine_without_slurm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HangdogError, match="squeue is not on PATH"):
        job.nodes_of("1")
