"""Healthy work that looks like a hang. The tests watch each briefly, and the soak at length.

Each is given a folder and how long it must last, and yields the arguments for `hangdog watch`.
"""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

from tests.integration import llama
from tests.integration.test_gloo_dump import gloo_job
from tests.sidecar.support import ask, post_and_leave_open, repeating, stand_in, traffic
from tests.sim import support as sim
from tests.support import PROGRAMS, build, require, running


class Scenario(NamedTuple):
    stage: Callable
    on: str  # what runs
    is_heavy: bool  # it keeps a core busy


SCENARIOS = {}
LLAMA, STAND_IN, SIMULATED, PROGRAM = "llama-server", "a stand-in", "the simulated driver", "glibc"


def scenario(on, heavy=False):
    def register(function):
        SCENARIOS[function.__name__] = Scenario(contextlib.contextmanager(function), on, heavy)

    return register


@scenario(LLAMA)
def idle(folder, seconds):
    with llama.server(folder) as server:
        yield [server.pid, "--canary"]


@scenario(LLAMA, heavy=True)
def saturated(folder, seconds):
    with llama.server(folder) as server, traffic(server.port, tokens=200, threads=24) as codes:
        yield [server.pid]
        assert set(codes) == {200}


@scenario(LLAMA, heavy=True)
def long_generation(folder, seconds):
    options = ("--metrics", "--context-shift", "--parallel", 1)
    with (
        llama.server(folder, options) as server,
        post_and_leave_open(server.port, max_tokens=10**8, ignore_eos=True),
    ):
        yield [server.pid]
        assert "llamacpp:requests_processing 1" in ask(server.port, "/metrics")[1]


@scenario(STAND_IN)
def long_generation_with_flat_counters(folder, seconds):
    with stand_in("tensorrt-llm") as server, post_and_leave_open(server.port, max_tokens=10**8):
        yield [server.pid]


@scenario(STAND_IN, heavy=True)
def long_prefill(folder, seconds):
    with stand_in("vllm") as server, post_and_leave_open(server.port, prefill=seconds + 30):
        yield [server.pid, "--canary"]


@scenario(STAND_IN)
def stale_gauge(folder, seconds):
    with stand_in("sglang") as server:
        server.tell("stale")
        yield [server.pid]


@scenario(STAND_IN)
def paused_engine(folder, seconds):
    with stand_in("vllm") as server:
        server.tell("pause")
        with post_and_leave_open(server.port):
            yield [server.pid, "--canary"]


@scenario(STAND_IN)
def paused_engine_that_does_not_say_so(folder, seconds):
    with stand_in("sglang") as server:
        server.tell("lose_wakeup")
        with post_and_leave_open(server.port):
            yield [server.pid]


@scenario(STAND_IN)
def slow_start(folder, seconds):
    with (
        open(folder / "log", "w") as log,
        stand_in("vllm", "--load-seconds", seconds * 0.9, stderr=log) as server,
    ):
        yield [server.pid]


@scenario(f"cc, with ranks on {SIMULATED}", heavy=True)
def real_compile(folder, seconds):
    with sim.job(sim.machine(folder, gpus=2), "compile") as job:
        yield [job.pid]


@scenario(STAND_IN, heavy=True)
def spinning_when_idle(folder, seconds):
    environment = {**os.environ, "LD_PRELOAD": str(sim.LIBRARIES / "libcuda.so.1")}
    with stand_in("sglang", env=environment) as server:
        server.tell(f"spin {seconds + 30}")
        yield [server.pid]


@scenario(LLAMA)
def blocked_logger(folder, seconds):
    order = {"prompt": "a", "max_tokens": 2}
    with llama.server(folder, stderr=subprocess.PIPE) as server:
        for _ in range(150):  # enough to fill the pipe
            ask(server.port, "/v1/completions", order)
        with repeating(lambda: ask(server.port, "/v1/completions", order)[0], seconds / 8) as codes:
            yield [server.pid]
        assert set(codes) == {200}


@scenario(STAND_IN)
def blocked_logger_with_a_queue(folder, seconds):
    with stand_in("tgi") as server:
        server.tell("block_logger")
        yield [server.pid]


@scenario(LLAMA)
def start_and_stop(folder, seconds):
    def live_briefly():
        with llama.server(folder) as server:
            ask(server.port, "/v1/completions", {"prompt": "a", "max_tokens": 20})
            time.sleep(seconds / 10)
            server.terminate()
            server.wait()

    with repeating(live_briefly, pause=seconds / 50):
        yield ["--match", f"llama-server -m {folder}"]


def locks(name, *arguments, heavy=False):
    def stage(folder, seconds):
        with running(build("locks/healthy.c"), *arguments, cwd=folder) as program:
            yield [program.pid]

    stage.__name__ = name
    scenario(PROGRAM, heavy)(stage)


locks("heavy_lock_contention", "ordered", heavy=True)
locks("lock_convoy", "convoy")
locks("leader_and_followers", "leader_follower", "accept")
locks("standby_on_a_file_lock", "standby")


@scenario(f"{STAND_IN} and {PROGRAM}")
def stale_gauge_beside_a_standby(folder, seconds):
    with (
        stand_in("vllm") as server,
        running(build("locks/healthy.c"), "standby", cwd=folder) as program,
    ):
        server.tell("stale")
        yield [server.pid, program.pid]


@scenario("a JVM")
def idle_jvm(folder, seconds):
    with running(require("java"), PROGRAMS / "locks" / "Pool.java") as program:
        yield [program.pid]


@scenario("PyTorch with gloo", heavy=True)
def training(folder, seconds):
    with gloo_job("none", 0) as job:
        yield [job.pid]


@scenario(SIMULATED)
def thread_per_gpu(folder, seconds):
    with sim.server(sim.machine(folder, gpus=2), "healthy") as server:
        yield [server.pid]
