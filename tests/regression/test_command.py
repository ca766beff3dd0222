"""The user's own command as a cell."""

import socket
import sys
import uuid

import pytest

from repro.regression.privacy import masked_command
from tests.regression.support import NIGHTLY, everything_in, records, run_command
from tests.repro.support import processes_marked
from tests.support import PROGRAMS, running, wait_until

# A daemon in a session of its own, whose parent is gone, and which ignores SIGTERM.
DAEMON = "(MARK={mark} setsid sh -c 'trap \"\" TERM; touch {up}; sleep 100' &); "
AWAIT_DAEMON = "until [ -e {up} ]; do sleep 0.02; done"


def server_and_probe(mode):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = f"{sys.executable} {PROGRAMS}/nightly/server.py {port} {mode} --api-key hunter22"
    return server, "--probe", f"http://127.0.0.1:{port}/"


def outcomes(folder):
    return [record["outcome"] for record in records(folder)]


def test_a_server_that_answers_is_clean_and_is_gone_before_the_next_start(tmp_path):
    run_command(tmp_path, *server_and_probe("healthy"), trials=2)
    assert outcomes(tmp_path) == ["clean", "clean"]


def test_a_deadlock_on_the_first_request_is_a_hang_even_in_a_daemon(tmp_path):
    server, *probe = server_and_probe("deadlock")
    run_command(tmp_path, f"(setsid {server} &); sleep 100", *probe, "--fail-after", "0.5")
    (record,) = records(tmp_path)
    assert record["outcome"] == "hang"
    assert "DEADLOCK" in (tmp_path / "hangs" / record["signature"] / "report.txt").read_text()
    assert "hunter22" not in everything_in(tmp_path)


def test_a_launcher_may_leave_a_daemon_to_answer(tmp_path):
    server, *probe = server_and_probe("healthy")
    run_command(tmp_path, f"{server} &", *probe)
    assert outcomes(tmp_path) == ["clean"]


def test_the_probe_outwaits_the_last_server_and_is_asked_again_after_a_good_exit(tmp_path):
    (done := tmp_path / "done").touch()
    run_command(tmp_path / "out", f"touch {done}", "--probe", f"rm {done}")
    assert outcomes(tmp_path / "out") == ["clean"]


def test_a_failure_is_told_at_once_with_its_output_and_only_once(tmp_path):
    said = run_command(tmp_path, "printf 'no model \\033[2J'; exit 3", trials=2, code=2).stdout
    assert "trial 1: error (the command exited with code 3)\n    no model \\x1b[2J\n" in said
    assert "trial 2" not in said


def test_endless_output_does_not_fill_the_disk(tmp_path):
    shrinks = 'until [ "$(stat -Lc %s /proc/$$/fd/1)" -lt 1000 ]; do sleep 0.02; done'
    run_command(tmp_path, f"truncate -s 1G /proc/$$/fd/1; {shrinks}", "--timeout", "30")
    assert outcomes(tmp_path) == ["clean"]


def test_a_timeout_alone_is_no_hang(tmp_path):
    run_command(tmp_path, "sleep 100", "--timeout", "1", "--fail-after", "0.2", code=2)
    assert outcomes(tmp_path) == ["inconclusive"]


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("kill -SEGV $$", [], "Segmentation fault"),
        ("TOKEN=hunter22; echo bad $TOKEN; exit 3", [], "code 3\nbad ***"),
        ("true", ["--probe", "false"], "before its probe succeeded"),
        ("sleep 100", ["--probe", "true"], "succeeds before the command has started"),
        ("sleep 100", ["--probe", "localhost:8000/health"], "the probe cannot be run"),
    ],
)
def test_a_crash_or_an_empty_proof_is_an_error(tmp_path, monkeypatch, command, options, words):
    monkeypatch.setattr("repro.regression.cold_start.LAST_SERVER_SECONDS", 0)
    run_command(tmp_path, command, *options, code=2)
    (record,) = records(tmp_path)
    assert record["outcome"] == "error" and words in record["detail"]


def test_no_daemon_outlives_its_trial(tmp_path):
    mark = uuid.uuid4().hex
    command = (DAEMON + AWAIT_DAEMON).format(mark=mark, up=tmp_path / "up")
    assert "left processes running" in run_command(tmp_path / "out", command).stdout
    assert not processes_marked(mark)


def test_no_daemon_outlives_a_killed_runner(tmp_path):
    mark = uuid.uuid4().hex
    command = DAEMON.format(mark=mark, up=tmp_path / "up") + "sleep 100"
    with running(*NIGHTLY, "run", "--out", tmp_path / "out", "--command", command, ready=None):
        wait_until((tmp_path / "up").exists, "the daemon")
        assert processes_marked(mark)
    wait_until(lambda: not processes_marked(mark), "the daemon's end")


@pytest.mark.parametrize(
    "command",
    [
        "HF_TOKEN=hunter22 serve model",
        "serve --api-key 'hunter22 and more' && report model",
        "cd /srv && curl -u me:hunter22 localhost | serve model",
        "serve model --db postgres://me:hunter22@db/x # it's odd",
    ],
)
def test_secrets_are_masked_and_the_rest_is_kept(command):
    masked = masked_command(command)
    assert "hunter22" not in masked and "more" not in masked and "model" in masked
