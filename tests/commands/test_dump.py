"""`hangdog dump`, as users run it."""

import json
import os
import shlex
import stat
import subprocess

import pytest

from tests.capture.targets import status, witness
from tests.support import HANGDOG, build, hangdog, report_of, running


@pytest.fixture(scope="module")
def idle():
    with witness("sleepers") as process:
        yield process


def test_the_holder_and_its_waiters_are_named_by_rank():
    with running(build("capture/crowd.c", "-rdynamic"), 40) as process:
        report = report_of("dump", process.pid)
    threads = {thread["id"]: thread for thread in report["threads"]}
    waits = [wait for wait in report["waits"] if wait["kind"] == "rwlock"]
    [holder] = {holder for wait in waits for holder in wait["holders"]}
    assert sorted(threads[wait["waiter"]]["rank"] for wait in waits) == [0, 1, 3]
    assert (threads[holder]["rank"], threads[holder]["frames"][0]["function"]) == (2, "hold")
    assert (len(threads), report["gaps"]) == (45, [])
    assert report["span"] > 0.5


def test_no_secret_is_in_any_saved_file_and_each_is_private(tmp_path):
    variables = {
        "NCCL_DEBUG": "INFO",
        "HF_TOKEN": "s3cret-1",
        "INNOCENT": "s3cret-2",
        "NCCL_PLUGIN_API_KEY": "s3cret-3",
        "TORCH_HUB_URL": "https://me:s3cret-4@example.com",
    }
    with witness("--api-key", "s3cret-5", "--password=s3cret-6", env=variables) as process:
        result = hangdog("dump", process.pid, "--samples", 1, "--out", tmp_path / "out", umask=0)
    saved = sorted((tmp_path / "out").iterdir())
    assert [path.name for path in saved] == ["report.html", "report.json", "report.txt"]
    assert "s3cret" not in result.stdout + result.stderr + "".join(p.read_text() for p in saved)
    assert json.loads(saved[1].read_text())["processes"][0]["environment"] == {
        "NCCL_DEBUG": "INFO",
        "TORCH_HUB_URL": "https://me:***@example.com",
    }
    assert [stat.S_IMODE(p.stat().st_mode) for p in (tmp_path / "out", *saved)] == [0o700] + 3 * [
        0o600
    ]


def test_a_thread_id_stands_for_its_process(idle):
    tid = max(status(idle.pid, "State").keys() - {idle.pid})
    report = report_of("dump", tid, "--samples", 1)
    assert [thread["pid"] for thread in report["threads"]] == 4 * [idle.pid]


def test_dumping_the_shell_that_runs_us_leaves_us_out():
    script = f"{shlex.join(HANGDOG)} dump $$ --samples 2 --json; exit $?"
    result = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    report = json.loads(result.stdout)
    assert [process["name"] for process in report["processes"]] == ["sh"]
    assert (result.returncode, report["state"]) == (0, "ok")


def test_we_refuse_to_dump_ourselves():
    script = f"exec {shlex.join(HANGDOG)} dump $$"
    result = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert result.returncode == 2
    assert "hangdog itself" in result.stderr


def test_a_zombie_is_refused_with_its_parent():
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        result = hangdog("dump", zombie.pid)
    assert result.returncode == 2
    assert f"hangdog dump {os.getpid()}" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([4194305], "no process has pid 4194305"),
        ([10**30], "no process has pid"),
        (["vllm"], "pgrep"),
        ([0], "not a process id"),
        ([4194305, "--samples", 0], "from 1 to"),
    ],
)
def test_bad_input_is_exit_2_with_a_reason(arguments, message):
    result = hangdog("dump", *arguments, "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
