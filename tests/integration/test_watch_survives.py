"""What the watchdog must live through, and where it must be able to run."""

import contextlib
import os
import select
import signal
import socket
from pathlib import Path

from tests.sidecar.support import (
    QUICK,
    ask,
    post_and_leave_open,
    stand_in,
    stand_in_command,
    supervising,
    watching,
)
from tests.support import HANGDOG, build, require, running, wait_until

CYCLE = ("crossed", "plain")


def test_a_server_that_dies_in_mid_capture(tmp_path):
    program = build("capture/crowd.c")
    with watching(tmp_path, "--match", f"^{program} 300 {tmp_path}", *QUICK) as dog:
        for _ in range(3):
            with running(program, 300, tmp_path) as server:
                wait_until(
                    lambda: dog.all("watching") and dog.all("watching")[-1]["pids"] == [server.pid],
                    "it",
                )
                before = dog.metric("captures_total")
                wait_until(lambda before=before: dog.metric("captures_total") > before, "a capture")
            wait_until(lambda: dog.health()["state"] == "waiting", "its end")
            assert dog.code() == 200
        with running(program, 300, tmp_path):
            wait_until(lambda: dog.code() == 503, "the next hang")
        assert not dog.all("error")


def test_garbage_and_endless_metrics(tmp_path):
    with (
        stand_in() as server,
        watching(tmp_path, server.pid, "--stall", 0.25, "--fail-after", 1) as dog,
    ):
        for how in ("garbage", "noise", "endless"):
            dog.await_signal("metrics")
            server.tell(f"metrics {how}")
            dog.await_signal("metrics", live=False)
            dog.stays_calm(0.5)
            server.tell("metrics good")
        pages = int(Path(f"/proc/{dog.pid}/statm").read_text().split()[1])
        assert pages * 4096 < 60 << 20


def test_a_rotated_log(tmp_path):
    log = tmp_path / "server.log"
    with stand_in("other") as server, watching(tmp_path, server.pid, *QUICK, "--log", log) as dog:
        for done in (5, 6):
            log.write_text(f"Loading checkpoint shards: 50%|#| {done}/10\n")
            wait_until(
                lambda done=done: (dog.health()["phase"] or {}).get("done") == done, "the phase"
            )
            log.rename(tmp_path / f"server.log.{done}")


def test_a_dead_webhook_slow_clients_and_a_clock_step(tmp_path):
    clock = tmp_path / "clock"
    stepper = build("servers/clock_step.c", "-shared", "-fPIC", "-ldl")
    environment = {**os.environ, "LD_PRELOAD": str(stepper), "CLOCK_FILE": str(clock)}
    with contextlib.ExitStack() as stack:
        deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        environment["HANGDOG_WEBHOOK"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/s3cret"
        server = stack.enter_context(stand_in())
        options = ("--stall", 0.5, "--fail-after", 3)
        dog = stack.enter_context(watching(tmp_path, server.pid, *options, env=environment))
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", dog.port))).send(b"GET /he")
        server.tell("hold")
        stack.enter_context(post_and_leave_open(server.port))
        first = dog.logged("incident")
        clock.write_text("+")
        assert dog.logged("hang")["incident"] == first["incident"]
        (record,) = dog.saved("incident.json")
        assert record["last_seen"] - record["first_seen"] > 86400
        assert 3 <= dog.saved()[0]["workload"]["stalled_for"] < 60
        clock.write_text("+-")
        server.tell("release")
        dog.logged("recovered")
        deaf.close()
        assert dog.logged("error")["kind"] == "webhook"
        assert ask(dog.port, "/livez")[0] == 200 and "s3cret" not in str(dog.lines)


def test_a_full_disk_stops_the_kill_and_not_the_watching(tmp_path):
    script = f'mount -t tmpfs -o size=4k none {tmp_path} && exec "$@"'
    cramped = [require("unshare"), "--mount", "sh", "-c", script, "sh", *HANGDOG]
    with (
        running(build("locks/mutexes.c"), *CYCLE) as server,
        watching(tmp_path, server.pid, *QUICK, "--on-hang", "kill", hangdog=cramped) as dog,
    ):
        line = dog.logged("hang")
        assert line["folder"] is None and "DEADLOCK" in line["report"]
        wait_until(lambda: dog.metric("errors_total", kind="kill") > 1, "a second try")
        assert dog.code() == 503 and server.poll() is None


def test_as_pid_1_it_reaps_orphans_passes_on_sigterm_and_finds_hangs(tmp_path):
    init = [require("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    script = f"""
        orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        exec {build("locks/mutexes.c")} crossed plain
    """
    with supervising(tmp_path, QUICK, ["sh", "-c", script], before=init) as dog:
        assert dog.logged("hang")["cause"] == "lock-cycle"
        outer = dog.process.pid
        os.kill(int(Path(f"/proc/{outer}/task/{outer}/children").read_text()), signal.SIGTERM)
        assert dog.process.wait(30) == 128 + signal.SIGTERM


def test_a_match_that_is_closed_to_us_is_unknown_and_says_why(tmp_path):
    powerless = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all", *HANGDOG]
    with (
        stand_in("vllm", tmp_path),
        watching(tmp_path, "--match", f"serve m .*{tmp_path}", *QUICK, hangdog=powerless) as dog,
    ):
        off = dog.logged("signals")["off"]
        assert all("no permission" in off[name] for name in ("locks", "sockets", "metrics"))
        assert (dog.code(), dog.health()["state"]) == (200, "unknown")


def test_run_needs_no_privilege(tmp_path):
    powerless = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]
    with supervising(tmp_path, QUICK, [build("capture/crowd.c")], before=powerless) as dog:
        assert "CapEff:\t0000000000000000" in Path(f"/proc/{dog.pid}/status").read_text()
        assert "held by rank-2" in dog.logged("hang")["report"]


def test_the_server_outlives_both_our_processes_and_a_frozen_watcher_keeps_no_exit_code(tmp_path):
    echo = ["sh", "-c", "echo ready; read line; echo $line; exit 4"]
    with supervising(tmp_path, [], echo) as dog:
        os.kill(dog.process.pid, signal.SIGKILL)
        os.kill(dog.pid, signal.SIGKILL)
        print("alive", file=dog.process.stdin, flush=True)
        assert dog.process.stdout.readline() == "alive\n"
    with supervising(tmp_path, [], echo) as dog:
        os.kill(dog.pid, signal.SIGSTOP)
        print(file=dog.process.stdin, flush=True)
        assert dog.process.wait(30) == 4


def test_a_server_in_another_namespace_is_watched_and_not_probed(tmp_path):
    apart = [require("unshare"), "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    script = 'ip link set lo up && exec "$@"'
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        command = stand_in_command("vllm", stranger.getsockname()[1])
        with (
            running(*apart, "sh", "-c", script, "sh", *command) as server,
            watching(tmp_path, server.pid, *QUICK) as dog,
        ):
            print("hold\nwarm_up", file=server.stdin, flush=True)
            assert dog.logged("hang")["cause"] == "lock-held"
            assert "network namespace" in dog.all("signals")[-1]["off"]["metrics"]
        assert not select.select([stranger], [], [], 0)[0]


def test_a_server_that_is_pid_1_is_not_said_to_be_killed(tmp_path):
    script = f'"$@" & exec {build("locks/mutexes.c")} crossed plain >/dev/null'
    inside = [
        require("unshare"),
        "--pid",
        "--fork",
        "--mount-proc",
        "--kill-child",
        "sh",
        "-c",
        script,
        "sh",
    ]
    with watching(tmp_path, 1, *QUICK, "--on-hang", "kill", hangdog=inside + HANGDOG) as dog:
        assert "PID 1" in dog.logged("error")["message"]
        assert dog.metric("kills_total") == 0 and not dog.all("kill")
