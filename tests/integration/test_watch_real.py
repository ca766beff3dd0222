"""Hangs in real servers and jobs, and in the harness on the simulated driver."""

import contextlib
import json
import re
import socket
import subprocess
from urllib.parse import quote

import pytest

from repro.drivers import settle_seconds
from repro.messages import Run
from repro.process import Worker
from repro.scenario import Scenario
from tests.integration import llama
from tests.integration.test_gloo_dump import gloo_job
from tests.sidecar.support import (
    QUICK,
    answers,
    ask,
    free_port,
    post_and_leave_open,
    stand_in,
    traffic,
    watching,
)
from tests.sim import support as sim
from tests.support import HANGDOG, require, running, wait_until


@contextlib.contextmanager
def prometheus(folder, target_port):
    """Gives a function from a query to its values."""
    port, config = free_port(), folder / "prometheus.yml"
    job = {"job_name": "hangdog", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    config.write_text(json.dumps({"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}))

    def query(text):
        found = json.loads(ask(port, f"/api/v1/query?query={quote(text)}")[1])["data"]["result"]
        return [series["value"][1] for series in found]

    options = f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}"
    listen = f"--web.listen-address=127.0.0.1:{port}"
    with running(require("prometheus"), *options, listen, ready=None, stderr=subprocess.DEVNULL):
        wait_until(lambda: answers(port, "/-/ready"), "Prometheus")
        yield query


def test_a_hung_llama_server_whose_health_says_200_reaches_prometheus(tmp_path):
    with (
        llama.server(tmp_path) as server,
        watching(tmp_path / "out", server.pid, *QUICK) as dog,
        prometheus(tmp_path, dog.port) as query,
    ):
        dog.await_signal("metrics")
        assert dog.health()["server"] == "llama.cpp"
        server.hang_file.touch()
        with post_and_leave_open(server.port):
            line = dog.logged("hang")
            assert line["cause"] == "lock-held" and '"holder"' in line["text"]
            assert "metrics gets no answer" in str(dog.saved()[0]["workload"]["pending"])
            wait_until(lambda: query("hangdog_hung") == ["1"], "the sample")
            assert query('hangdog_stalls_total{cause="lock-held"}') == ["1"]
            assert answers(server.port) and dog.code() == 503
            page = ask(dog.port, "/metrics")[1]
            subprocess.run(
                [require("promtool"), "check", "metrics"], input=page, text=True, check=True
            )
            server.hang_file.unlink()
            wait_until(lambda: query("hangdog_hung") == ["0"], "the recovery")
        assert len(dog.saved()) == 1


def test_a_llama_server_that_hung_before_we_came_and_has_no_metrics(tmp_path):
    with llama.server(tmp_path, options=()) as server:
        server.hang_file.touch()
        with (
            post_and_leave_open(server.port),
            watching(tmp_path / "out", server.pid, *QUICK) as dog,
        ):
            assert dog.logged("hang")["cause"] == "lock-held"
            assert not dog.health()["signals"]["metrics"]


def test_a_healthy_server_is_never_traced_and_only_its_own_port_is_asked(tmp_path):
    trace = tmp_path / "trace"
    strace = [
        require("strace"),
        "-f",
        "-o",
        trace,
        "-e",
        "trace=ptrace,execve,connect,process_vm_readv",
    ]
    with (
        llama.server(tmp_path) as server,
        traffic(server.port, tokens=100),
        watching(tmp_path / "out", server.pid, "--stall", 2, hangdog=strace + HANGDOG) as dog,
    ):
        wait_until(lambda: trace.read_text().count("connect(") > 10, "ten scrapes")
        assert dog.metric("captures_total") == 0
    calls = re.findall(r"^\d+ +(\w+\(.*)\n", trace.read_text(), re.MULTILINE)[1:]
    assert len(calls) >= 10
    assert all("connect(" in line and f"htons({server.port})" in line for line in calls)


def test_a_gloo_rank_that_skips_a_collective(tmp_path):
    with gloo_job("skip", 2) as job, watching(tmp_path, job.pid, *QUICK) as dog:
        line = dog.logged("hang")
        assert (line["cause"], line["ranks"]) == ("collective-missing-rank", [2])
        assert len(dog.saved()) == 1


def test_the_harness_hangs_and_its_inferred_edges_wait_for_fail_after(tmp_path):
    task = Run(Scenario(), settle_seconds("sim"))
    with (
        Worker(task, "sim", 4) as worker,
        watching(tmp_path, worker.pid, "--stall", 1, "--fail-after", 3) as dog,
    ):
        line = dog.logged("hang", timeout=90)
        first = next(x for x in dog.all("incident") if x["cause"] == "cuda-lazy-loading")
        assert (line["state"], line["cause"], line["ranks"]) == ("deadlock", first["cause"], [2])
        assert first["incident"] == line["incident"]
        report = json.loads((tmp_path / line["incident"] / "report.json").read_bytes())
        assert report["workload"]["stalled_for"] >= 3 and not report["devices"]


@pytest.mark.parametrize(
    ("mode", "cause", "with_nvml"),
    [("skip", "collective-missing-rank", False), ("endless", "gpu-kernel-stuck", True)],
)
def test_one_process_for_each_gpu_and_no_host_lock(mode, cause, with_nvml, tmp_path):
    machine = sim.machine(tmp_path, gpus=2)
    with (
        sim.job(machine, mode) as job,
        watching(tmp_path / "out", job.pid, *QUICK, env=machine if with_nvml else None) as dog,
    ):
        assert dog.logged("hang")["cause"] == cause
        assert dog.health()["signals"]["devices"] == with_nvml
        assert [d["busy_percent"] > 80 for d in dog.saved()[0]["devices"]] == [True] * 2 * with_nvml


def test_a_compiling_rank_is_slow_at_the_first_look(tmp_path):
    """A look stops the waiting rank many times, which must not pass for a sign of life."""
    with (
        sim.job(sim.machine(tmp_path, gpus=2), "compile") as job,
        watching(tmp_path / "out", job.pid, "--stall", 3) as dog,
    ):
        line = dog.logged("incident")
        assert (line["state"], line["cause"], line["ranks"]) == ("slow", "compiling", [1])
        assert dog.metric("captures_total") <= 2
        assert dog.code() == 200


def test_ranks_that_hang_behind_a_front_end_whose_gauges_read_zero(tmp_path):
    with (
        stand_in("vllm") as front,
        sim.job(sim.machine(tmp_path, gpus=2), "endless") as job,
        watching(tmp_path / "out", front.pid, job.pid, *QUICK) as dog,
    ):
        dog.await_signal("metrics")
        with traffic(front.port) as codes:
            wait_until(lambda: len(codes) > 5, "some answers")
        # A client that has its headers, and waits for its first token.
        with socket.create_connection(("127.0.0.1", front.port)):
            assert dog.logged("incident")["cause"] == "gpu-kernel-stuck"
        dog.logged("hang")
        assert dog.saved()[0]["workload"]["pending"] == []


def test_ranks_that_hung_before_we_came_and_whose_clients_have_left(tmp_path):
    with (
        stand_in("vllm") as front,
        sim.job(sim.machine(tmp_path, gpus=2), "skip") as job,
        watching(tmp_path / "out", front.pid, job.pid, *QUICK) as dog,
    ):
        assert dog.logged("hang")["cause"] == "collective-missing-rank"
        assert dog.health()["signals"]["metrics"]


def test_ranks_that_may_wait_for_another_host_are_saved_and_never_a_503(tmp_path):
    with (
        sim.job(sim.machine(tmp_path, gpus=2), "endless") as job,
        watching(tmp_path / "out", job.pids[0], *QUICK) as dog,
    ):
        assert "another host" in dog.logged("incident")["report"]
        wait_until(lambda: dog.health()["stalled_for"] > 3, "twice --fail-after")
        assert not dog.all("hang")
