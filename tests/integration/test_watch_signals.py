"""Each signal and each profile, end to end, on the stand-in server."""

import contextlib
import os
import signal
import socket
import sys

import pytest

from tests.capture.waits import scenes
from tests.devices import stand_ins
from tests.sidecar.support import (
    COMMANDS,
    QUICK,
    free_port,
    post_and_leave_open,
    repeating,
    stand_in,
    traffic,
    watching,
)
from tests.sim import support as sim
from tests.support import PROGRAMS, ROOT, build, running, wait_until


@pytest.mark.parametrize("flavour", COMMANDS)
def test_each_server_is_recognised_and_flat_counters_alone_decide_nothing(flavour, tmp_path):
    documented = (
        (ROOT / "docs" / "watch.md").read_text().partition("```toml")[2].partition("```")[0]
    )
    (tmp_path / "own.toml").write_text(documented)
    with (
        stand_in(flavour) as server,
        watching(tmp_path, server.pid, "--stall", 0.3, "--profile", tmp_path / "own.toml") as dog,
    ):
        dog.await_signal("metrics")
        assert dog.health()["server"] == flavour.replace("other", "my-engine")
        server.tell("stale")
        line = dog.logged("incident")
        assert (line["state"], line["cause"]) == ("unknown", "no-progress")
        with traffic(server.port):
            dog.logged("recovered")
        assert server.tell("side_port") == 0


def test_a_canary_catches_a_lost_wake_up_and_its_key_stays_secret(tmp_path):
    environment = {**os.environ, "HANGDOG_API_KEY": "s3cret"}
    with (
        stand_in() as server,
        watching(tmp_path, server.pid, *QUICK, "--canary", env=environment) as dog,
    ):
        dog.await_signal("canary")
        server.tell("lose_wakeup")
        assert dog.logged("hang")["cause"] == "no-progress"
        assert ["/v1/completions", "Bearer s3cret"] in server.tell("seen")
        assert server.tell("posts") == 1
        server.tell("resume")
        wait_until(lambda: dog.code() == 200, "the recovery")
    assert "s3cret" not in str(dog.lines) + "".join(p.read_text() for p in tmp_path.glob("*/*"))


def test_a_heartbeat_that_stops(tmp_path):
    beat = tmp_path / "beat"
    with (
        stand_in("other") as server,
        watching(tmp_path, server.pid, *QUICK, "--heartbeat", beat) as dog,
    ):
        with repeating(beat.touch, pause=0.02):
            dog.await_signal("heartbeat")
            dog.stays_calm(1)
        assert "heartbeat file does not change" in dog.logged("hang")["report"]


def test_requests_that_nobody_accepts(tmp_path):
    with stand_in("other") as server, watching(tmp_path, server.pid, *QUICK) as dog:
        server.tell("stop_accepting")
        with post_and_leave_open(server.port):
            assert "unread" in dog.logged("hang")["report"]
            server.tell("resume")
            dog.logged("recovered")


def test_a_scrape_that_hangs_is_one_request_and_no_503_while_threads_work(tmp_path):
    with stand_in() as server, watching(tmp_path, server.pid, *QUICK) as dog:
        dog.await_signal("metrics")
        with post_and_leave_open(server.port, prefill=60):
            server.tell("metrics silent")
            dog.logged("incident")
            dog.stays_calm(2)
            assert server.tell("most_in_flight") == 1


def test_a_server_that_has_not_answered_yet_gets_the_start_up_timeout(tmp_path):
    with (
        open(tmp_path / "log", "w") as log,
        stand_in("vllm", "--load-seconds", 2, "--never-serve", stderr=log) as server,
        watching(tmp_path, server.pid, *QUICK, "--startup-timeout", 3) as dog,
    ):
        wait_until(lambda: dog.health()["state"] == "starting", "the loading to end")
        server.tell("hold")
        server.tell("warm_up")
        dog.logged("hang")
        assert dog.saved()[-1]["workload"]["stalled_for"] >= 3


def test_a_phase_is_slow_with_an_estimate(tmp_path):
    with (
        open(tmp_path / "log", "w") as log,
        stand_in("vllm", "--load-seconds", 60, stderr=log) as server,
        watching(tmp_path, server.pid, *QUICK) as dog,
    ):
        assert dog.logged("phase")["name"] == "loading weights"
        wait_until(lambda: dog.metric("phase_remaining_seconds") > 0, "an estimate")
        assert dog.health()["state"] == "slow"


def test_a_holder_that_waits_for_another_service_is_no_503(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as storage,
        stand_in() as server,
        watching(tmp_path, server.pid, *QUICK) as dog,
    ):
        server.tell(f"hold_while_fetching {storage.getsockname()[1]}")
        with post_and_leave_open(server.port):
            wait_until(lambda: dog.health()["stalled_for"] > 3, "twice --fail-after")
        assert "another host" in dog.logged("incident")["report"] and not dog.all("hang")


def test_new_threads_that_deadlock_in_a_large_and_busy_server(tmp_path):
    with stand_in() as server, watching(tmp_path, server.pid, *QUICK) as dog:
        server.tell("idle_threads 200")
        dog.await_signal("metrics")
        with traffic(server.port) as codes:
            wait_until(lambda: len(codes) > 20, "some answers")
        server.tell("cycle")
        assert dog.logged("hang")["cause"] == "lock-cycle"


def test_a_worker_that_comes_later_and_is_stopped(tmp_path):
    script = "echo ready; read go; sleep 60 & echo $!; wait"
    with running("sh", "-c", script) as launcher, watching(tmp_path, launcher.pid, *QUICK) as dog:
        dog.logged("watching")
        print(file=launcher.stdin, flush=True)
        os.kill(worker := int(launcher.stdout.readline()), signal.SIGSTOP)
        assert dog.logged("hang")["cause"] == "process-stopped"
        os.kill(worker, signal.SIGCONT)
        dog.logged("recovered")


def test_short_stalls_are_one_incident_with_a_count(tmp_path):
    with stand_in() as server, watching(tmp_path, server.pid, "--stall", 0.25) as dog:
        dog.await_signal("metrics")
        for _ in range(6):
            server.tell("hold")
            with contextlib.closing(post_and_leave_open(server.port)) as client:
                client.settimeout(0.8)
                with contextlib.suppress(TimeoutError):
                    client.recv(1)
                if not dog.all("incident"):
                    dog.logged("incident")
                server.tell("release")
                client.settimeout(30)
                client.recv(1)
        wait_until(lambda: dog.saved()[0]["findings"][0]["count"] > 2, "the count")
        assert len(dog.saved()) == 1


@pytest.mark.parametrize("command", ["processes.c pipe_full wait", "interpreter.py locks_crossed"])
def test_cycles_that_no_lock_records(command, tmp_path):
    scene = next(s for s in scenes.PROCESS_SCENES + scenes.PYTHON_SCENES if s.command == command)
    with scenes.staged(scene, tmp_path) as job, watching(tmp_path / "out", job.pid, *QUICK) as dog:
        assert dog.logged("hang")["cause"] == "lock-cycle"


def test_an_xid_is_saved_and_is_no_503_while_the_job_goes_on(tmp_path):
    machine = sim.machine(tmp_path, gpus=2)
    with (
        sim.server(machine, "healthy") as job,
        watching(tmp_path / "out", job.pid, *QUICK, env=machine) as dog,
    ):
        dog.await_signal("devices")
        with open(tmp_path / "xid", "a") as events:
            events.write("1 119\n")
        line = dog.logged("incident")
        assert (line["state"], line["cause"]) == ("failed", "gpu-fault")
        dog.logged("recovered")
        assert not dog.all("hang")


@pytest.mark.parametrize(
    ("tool", "output", "vendor"),
    [("npu-smi", stand_ins.npu_table(), "ascend"), ("hl-smi", stand_ins.HL_SMI, "gaudi")],
    ids=["npu-smi", "hl-smi"],
)
def test_other_vendors_devices_are_in_the_report(tool, output, vendor, tmp_path):
    environment = os.environ | stand_ins.install(tmp_path, tool, stand_ins.printing(output))
    with stand_in() as server, watching(tmp_path, server.pid, *QUICK, env=environment) as dog:
        dog.await_signal("devices")
        dog.stays_calm(1)
        server.tell("cycle")
        dog.logged("hang")
        assert [device["vendor"] for device in dog.saved()[0]["devices"]] == [vendor] * 2


def test_nccl_ras_is_asked_once_and_only_after_the_first_report(tmp_path):
    port = free_port()
    environment = {**os.environ, "NCCL_RAS_ADDR": f"127.0.0.1:{port}"}
    with (
        running(
            sys.executable, PROGRAMS / "devices/ras_server.py", "json", port, env=environment
        ) as ras,
        running(build("capture/crowd.c")) as job,
        watching(tmp_path, job.pid, ras.pid, *QUICK, "--nccl-ras") as dog,
    ):
        assert "NCCL RAS" not in dog.logged("incident")["report"]
        dog.logged("hang")
        wait_until(lambda: dog.metric("captures_total") > 3, "a later look")
        assert "NCCL RAS" in {event["source"] for event in dog.saved()[0]["events"]}
        ras.kill()
        assert ras.stdout.read().count("asked") == 2  # one question is a pair of queries
