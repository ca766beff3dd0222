import pytest
from msgspec.structs import replace

from hangdog.diagnosis.engine import diagnose
from hangdog.model.snapshot import Workload
from tests.diagnosis.scenes import (
    APP,
    LIBC,
    gpu,
    over_time,
    polling,
    python,
    snapshot,
    stack,
    thread,
    verdict,
)

ASLEEP = stack((LIBC, "nanosleep"), (APP, "main"))
C10D = "torch/distributed/distributed_c10d.py"


def rank(number, frames=(), **fields):
    return thread(100 + number, frames, pid=100 + number, rank=number, **fields)


def in_cuda(number, call="cuStreamSynchronize", **fields):
    return rank(number, polling(call), state="running", **fields)


def in_python(number, *frames, **fields):
    return rank(number, python_frames=python(*frames, "train.py:step"), **fields)


def test_an_odd_stack_inside_cuda_is_not_blamed():
    report = over_time(snapshot([in_cuda(0), in_cuda(1), in_cuda(2, "cuLaunchKernel")]))
    assert (*verdict(report), report.findings[0].ranks) == ("stall", "gpu-kernel-stuck", [])


def test_ranks_that_return_and_call_again_are_healthy():
    def sample(step):
        return snapshot([in_cuda(n, frame_digests=(0, 0, 0, 0, step, 0)) for n in range(2)])

    assert verdict(over_time(sample(1), sample(2))) == ("ok",)
    assert verdict(over_time(sample(1), sample(1))) == ("stall", "gpu-kernel-stuck")


def test_memory_traffic_leaves_a_long_wait_undecided():
    report = over_time(snapshot([in_cuda(0)], devices=[gpu(0, 100, 70)]))
    assert report.state == "unknown"


def test_an_idle_looking_rank_is_the_missing_one():
    idle = in_python(1, "shm_broadcast.py:acquire_read", "executor.py:worker_busy_loop")
    report = over_time(snapshot([in_cuda(0), replace(idle, state="running"), in_cuda(2)]))
    assert (*verdict(report), report.findings[0].ranks) == ("stall", "collective-missing-rank", [1])


def test_python_frames_alone_cannot_show_that_a_busy_rank_is_outside_cuda():
    ranks = [in_python(n, "torch/cuda/streams.py:synchronize", state="running") for n in (0, 1)]
    report = diagnose([snapshot([*ranks, in_python(2, "a.py:f", state="running")], source="text")])
    assert not any(finding.ranks for finding in report.findings)


def test_an_installed_servers_own_line_is_named():
    site = "/usr/lib/python3/site-packages"
    frames = python(f"{site}/torch/a.py:load", f"{site}/vllm/b.py:step", "/usr/bin/vllm:<module>")
    report = over_time(snapshot([in_cuda(0), rank(1, ASLEEP, python_frames=frames)]))
    assert report.findings[0].summary.endswith("step (vllm/b.py:10)")


def test_a_rank_that_computes_is_slow():
    def sample(function):
        return snapshot(
            [in_cuda(0), rank(1, stack((APP, function), (APP, "main")), state="running")]
        )

    assert verdict(over_time(sample("pack"), sample("sort"))) == ("slow", "collective-missing-rank")


def test_an_even_split_blames_nobody():
    calls = ["all_reduce", "all_reduce", "barrier", "barrier"]
    report = over_time(snapshot([in_python(n, f"{C10D}:{call}") for n, call in enumerate(calls)]))
    assert (*verdict(report), report.findings[0].ranks) == ("stall", "collective-mismatch", [])


def test_send_against_recv_is_no_mismatch():
    report = over_time(snapshot([in_python(0, f"{C10D}:send"), in_python(1, f"{C10D}:recv")]))
    assert verdict(report) == ("stall", "no-progress")


def test_one_ranks_fragment_asks_for_the_rest():
    report = diagnose([snapshot([in_python(3, f"{C10D}:all_reduce")], source="text")])
    assert verdict(report) == ("unknown",)
    assert "hangdog dump" in report.gaps[0]


def test_a_rank_that_exited_is_a_lost_peer():
    report = over_time(snapshot([in_cuda(0), rank(1, state="exited")]))
    assert (*verdict(report), report.findings[0].ranks) == ("failed", "peer-lost", [1])


def test_a_stopped_rank_comes_before_its_absence():
    report = over_time(snapshot([in_cuda(0), rank(1, ASLEEP, state="stopped")]))
    assert (*verdict(report), report.findings[0].ranks) == ("stall", "process-stopped", [1])


def test_ranks_that_cannot_connect():
    frames = stack((LIBC, "accept"), ("libnccl.so.2", "bootstrapInit"), (APP, "main"))
    assert verdict(over_time(snapshot([rank(0, frames), rank(1, frames)]))) == (
        "stall",
        "bootstrap-network",
    )


@pytest.mark.parametrize(
    ("frames", "state", "expected"),
    [
        (["torch/utils/file_baton.py:wait"], "sleeping", ("stall", "jit-file-lock")),
        (["queue.py:get", "loader.py:__next__"], "sleeping", ("stall", "input-starvation")),
        (["triton/compiler/compiler.py:compile"], "running", ("slow", "compiling")),
    ],
)
def test_what_the_late_rank_does_is_the_cause(frames, state, expected):
    report = over_time(snapshot([in_cuda(0), in_python(1, *frames, state=state)]))
    assert (*verdict(report), report.findings[0].ranks) == (*expected, [1])


def test_loading_is_slow_only_while_it_moves():
    def sample(inner):
        return snapshot([in_python(0, f"a.py:{inner}", "a.py:load_weights", state="running")])

    assert verdict(over_time(sample("read"), sample("copy"))) == ("slow", "warming-up")
    hung = in_cuda(0, python_frames=python("a.py:load_weights"))
    assert verdict(over_time(snapshot([hung]))) == ("stall", "gpu-kernel-stuck")


@pytest.mark.parametrize(
    ("advancing", "expected"), [([], ("stall", "no-progress")), (["tokens"], ("ok",))]
)
def test_pending_work_with_every_thread_asleep(advancing, expected):
    workload = Workload(["2 requests running"], advancing, 9)
    assert verdict(over_time(snapshot([thread(1, ASLEEP)], workload=workload))) == expected


def test_a_thread_is_stuck_in_the_kernel_only_if_it_stays_there():
    blocked = snapshot([thread(1, ASLEEP, state="blocked")])
    assert verdict(over_time(blocked)) == ("stall", "process-stopped")
    busy_disk = snapshot([replace(blocked.threads[0], wakeups=300)])
    assert verdict(over_time(blocked, busy_disk)) == ("ok",)


@pytest.mark.parametrize(
    ("place", "cause"),
    [("train.py:load_batch", "collective-missing-rank"), ("subprocess.py:wait", "no-progress")],
)
def test_in_a_paste_a_process_with_the_same_command_is_a_rank_unless_it_launches(place, cause):
    places = ["distributed_c10d.py:all_reduce"] * 2 + [place]
    threads = [thread(n, pid=n, python_frames=python(at)) for n, at in enumerate(places, 1)]
    paste = snapshot(threads, source="text")
    for process in paste.processes:
        process.command = ["python", "train.py"]
    assert verdict(over_time(paste)) == ("stall", cause)
