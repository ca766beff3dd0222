"""`hangdog watch` as operators use it, on servers whose locks really hang."""

import signal

import pytest

from tests.sidecar.support import (
    QUICK,
    answers,
    ask,
    post_and_leave_open,
    receiver,
    stand_in,
    watching,
)
from tests.support import build, hangdog, running, wait_until


def culprits(report):
    tids = {thread["id"]: thread["tid"] for thread in report["threads"]}
    return [tids[thread] for thread in report["findings"][0]["threads"]]


def test_a_hang_on_the_first_request_is_one_incident_and_recovery_clears_it(tmp_path):
    with (
        receiver() as hook,
        stand_in() as server,
        watching(tmp_path, server.pid, *QUICK, "--webhook", hook.url) as dog,
    ):
        dog.await_signal("metrics")
        assert dog.metric("captures_total") == 0
        holder = server.tell("hold")
        with post_and_leave_open(server.port):
            line = dog.logged("hang")
            assert dog.code() == 503 and ask(dog.port, "/livez")[0] == 200
            assert answers(server.port)
            assert (
                'num_requests_running{engine="0",model_name="m"} 0'
                in ask(server.port, "/metrics")[1]
            )
            assert f"held by thread {holder}" in line["report"]
            assert dog.logged("incident")["incident"] == line["incident"]
            assert str(holder) not in ask(dog.port, "/healthz")[1].replace(line["incident"], "")

            (report,) = dog.saved()
            assert (report["state"], culprits(report)) == ("stall", [holder])
            assert report["workload"]["stalled_for"] >= 1.5
            assert {file.name for file in (tmp_path / line["incident"]).iterdir()} == {
                *("report.json", "report.txt", "report.html", "incident.json")
            }
            assert dog.metric("hung") == dog.metric("stalls_total", cause="lock-held") == 1

            server.tell("release")
            dog.logged("recovered")
            wait_until(lambda: dog.code() == 200, "200")
        wait_until(lambda: dog.saved("incident.json")[0]["recovered"], "the record")
        wait_until(lambda: hook.posts, "the webhook")
        assert [post["incident"] for post in hook.posts] == [line["incident"]]
        assert server.tell("side_port") == 0


def test_an_observed_cycle_fails_at_once_and_is_killed_after_it_is_saved(tmp_path):
    options = ("--stall", 0.5, "--fail-after", 3600, "--on-hang", "kill")
    with (
        running(build("locks/mutexes.c"), "crossed", "plain") as program,
        watching(tmp_path, program.pid, *options) as dog,
    ):
        assert program.wait(30) == -signal.SIGKILL
        (report,) = dog.saved()
        assert (report["state"], report["findings"][0]["cause"]) == ("deadlock", "lock-cycle")
        assert dog.process.wait(30) == 0
        assert dog.logged("kill")["pids"] == [program.pid]


def test_it_waits_for_a_match_and_a_replaced_server_clears_the_503(tmp_path):
    with watching(tmp_path, "--match", f"serve m .*{tmp_path}", *QUICK) as dog:
        dog.logged("waiting")
        assert (dog.code(), dog.health()["state"]) == (200, "waiting")
        with stand_in("vllm", tmp_path) as server:
            server.tell("cycle")
            dog.logged("hang")
            assert dog.code() == 503
        with stand_in("vllm", tmp_path) as server:
            wait_until(lambda: dog.all("watching")[-1]["pids"] == [server.pid], "the new one")
            dog.await_signal("metrics")
            assert (dog.code(), dog.health()["server"]) == (200, "vllm")
            assert dog.all("ended") and not dog.all("recovered")
        dog.process.terminate()
        assert dog.process.wait(30) == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "either PIDs or --match"),
        (["4194305"], "no process has pid"),
        (["--match", "("], "not a regular expression"),
        (["--match", "x*"], "matches every process"),
        (["--match", "^$x", "--stall", "nan"], "no number of seconds"),
        (["--match", "^$x", "--listen", "9747"], "not HOST:PORT"),
        (["--match", "^$x", "--webhook", "hooks.example/s3cret"], "no HTTP URL"),
        (["--match", "^$x", "--out", "/dev/null/out"], "Choose another --out"),
        (["--match", "^$x", "--profile", "/dev/null"], "[[server]]"),
    ],
)
def test_bad_options_are_refused(arguments, said):
    result = hangdog("watch", *arguments, timeout=30)
    assert result.returncode == 2 and said in result.stderr
    assert "Traceback" not in result.stderr and "s3cret" not in result.stderr
