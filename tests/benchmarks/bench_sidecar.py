"""`hangdog watch` with its defaults: time to name the holder, its cost, and the server's loss."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from repro.drivers import settle_seconds
from repro.messages import Ready, Run
from repro.process import Worker
from repro.scenario import Scenario
from tests.benchmarks.measure import Row
from tests.integration import llama
from tests.sidecar.support import ask, post_and_leave_open, stand_in, traffic, watching
from tests.support import wait_until

THREADS = 500
COST_SECONDS = 20
PAIRS, PAIR_SECONDS = 8, 3


def run(bin):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        @contextlib.contextmanager
        def watch(pid, signal="locks"):
            with watching(
                Path(tempfile.mkdtemp(dir=folder)), pid, hangdog=[bin / "hangdog"]
            ) as dog:
                dog.await_signal(signal)
                yield dog

        return [in_llama(folder, watch), in_harness(watch), *cost(watch), throughput(folder, watch)]


def naming(case, seconds):
    return Row(f"Holder named, {case}", f"{seconds:.1f} s", "7 s", seconds <= 7)


def in_llama(folder, watch):
    with llama.server(folder) as server, watch(server.pid, "metrics") as dog:
        server.hang_file.touch()
        began = time.monotonic()
        with post_and_leave_open(server.port):
            assert '"holder"' in dog.logged("incident")["text"]
            seconds = time.monotonic() - began
        server.hang_file.unlink()
    return naming("llama-server", seconds)


def in_harness(watch):
    scenario = Scenario()
    with Worker(Run(scenario, settle_seconds("sim")), "sim", 4) as worker, watch(worker.pid) as dog:
        while not isinstance(worker.expect(60), Ready):
            pass
        progress = [None, None]

        def named():
            if progress[0] != worker.board.progress():
                progress[:] = worker.board.progress(), time.monotonic()
            return any(line["ranks"] == [2] for line in dog.all("incident"))

        wait_until(named, "the holder", 60)
        return naming("the harness (simulated driver)", time.monotonic() - progress[1])


def usage(pid):
    """Its CPU seconds, those of threads that have ended too, and its resident megabytes."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    # As clock_getcpuclockid makes it. /proc counts only in hundredths of a second.
    return time.clock_gettime(~pid << 3 | 2), pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def cost(watch):
    with stand_in("vllm") as server:
        server.tell(f"idle_threads {THREADS}")
        with traffic(server.port, threads=4), watch(server.pid, "metrics") as dog:
            time.sleep(3)
            cpu_before, memory_before = usage(dog.pid)
            time.sleep(COST_SECONDS)
            cpu, memory = usage(dog.pid)
            assert dog.metric("captures_total") == 0
            server.tell("hold")
            dog.logged("incident")
            after_hang = usage(dog.pid)[1]
    share, growth = 100 * (cpu - cpu_before) / COST_SECONDS, memory - memory_before
    case = f"a busy stand-in for vLLM with {THREADS} threads"
    return [
        Row(f"CPU, {case}", f"{share:.2f}% of a core", "0.5%", share < 0.5),
        Row(
            "Memory, the same",
            f"{memory:.0f} MB, {growth:+.1f} in {COST_SECONDS} s",
            "60 MB",
            memory < 60,
        ),
        Row("Memory, after an incident", f"{after_hang:.0f} MB", "60 MB", after_hang < 60),
    ]


def tokens_a_second(port):
    began, tokens = time.monotonic(), 0
    while time.monotonic() - began < PAIR_SECONDS:
        order = {"prompt": "a", "max_tokens": 200, "ignore_eos": True}
        assert ask(port, "/v1/completions", order)[0] == 200
        tokens += order["max_tokens"]
    return tokens / (time.monotonic() - began)


def throughput(folder, watch):
    def rate(watched):
        with watch(server.pid, "metrics") if watched else contextlib.nullcontext():
            return tokens_a_second(server.port)

    with llama.server(folder) as server:
        rate(False)
        # The order alternates, so that drift hits both alike.
        pairs = [{w: rate(w) for w in (n % 2 == 0, n % 2 == 1)} for n in range(PAIRS)]
    changes = [100 * (pair[True] / pair[False] - 1) for pair in pairs]
    mean, noise = statistics.mean(changes), 2.365 * statistics.stdev(changes) / PAIRS**0.5
    measured = f"{mean:+.1f}% ± {noise:.1f} (95%, {PAIRS} pairs)"
    return Row("llama-server's throughput when watched", measured, "within noise", mean > -noise)
