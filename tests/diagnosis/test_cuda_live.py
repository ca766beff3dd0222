"""The whole flow, on C programs that hang on the simulated driver with no help from the harness."""

import pytest

from tests.sim.support import job, machine, server
from tests.support import hangdog, report_of, wait_until


def first(report):
    finding = report["findings"][0]
    return report["state"], finding["cause"], finding["ranks"]


@pytest.mark.parametrize(
    ("mode", "cause", "function"),
    [
        ("first-launch", "cuda-lazy-loading", "launch_activation"),
        ("free", "cuda-implicit-sync", "shrink_cache"),
        ("handle", "cuda-implicit-sync", "open_blas"),
    ],
)
def test_names_the_holder_by_thread_id_and_its_own_function(tmp_path, mode, cause, function):
    with server(machine(tmp_path), mode) as target:
        report = report_of("dump", target.pid)  # without NVML: the readings are not needed
    tids = {thread["id"]: thread["tid"] for thread in report["threads"]}
    finding = report["findings"][0]
    holder = target.tids[target.leader]
    assert first(report) == ("deadlock", cause, [])
    assert [tids[thread] for thread in finding["threads"]] == [holder]
    assert function in finding["details"][0]
    locks = [wait for wait in report["waits"] if wait["kind"] == "rwlock"]
    assert {tids[wait["waiter"]] for wait in locks} == set(target.tids) - {holder}
    assert {(tids[wait["holders"][0]], wait["evidence"]) for wait in locks} == {
        (holder, "observed")
    }


def test_the_chain_runs_through_the_gpu(tmp_path):
    environment = machine(tmp_path)
    with server(environment, "first-launch") as target:
        text = hangdog("dump", target.pid, env=environment).stdout
    parts = ["DEADLOCK", "write-lock", "held by", "waiting for GPU 2", "whose collective", "Try"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "GPUs 0, 1, 3 idle" in text


def test_one_sample_gives_the_cause_but_no_verdict(tmp_path):
    with server(machine(tmp_path), "first-launch") as target:
        report = report_of("dump", target.pid, "--samples", 1)
    assert first(report) == ("unknown", "cuda-lazy-loading", [])


def test_launch_blocking_against_a_collective(tmp_path):
    with server(machine(tmp_path, CUDA_LAUNCH_BLOCKING=1), "one-thread") as target:
        assert first(report_of("dump", target.pid)) == ("stall", "cuda-launch-blocking", [])


@pytest.mark.parametrize(
    ("mode", "odd_rank", "expected"),
    [
        ("skip", 3, ("stall", "collective-missing-rank", [3])),
        ("endless", 1, ("stall", "gpu-kernel-stuck", [])),
        ("mismatch", 1, ("stall", "gpu-kernel-stuck", [])),
    ],
)
def test_one_process_for_each_gpu(tmp_path, mode, odd_rank, expected):
    with job(machine(tmp_path), mode, odd_rank) as target:
        assert first(report_of("dump", target.pid)) == expected


def test_a_compiling_rank_is_slow(tmp_path):
    with job(machine(tmp_path), "compile", 2) as target:
        report = wait_until(lambda: (r := report_of("dump", target.pid))["findings"] and r, "one")
    assert first(report) == ("slow", "compiling", [2])


@pytest.mark.parametrize("start", [server, job])
def test_healthy_ranks_give_no_finding(tmp_path, start):
    with start(machine(tmp_path), "healthy") as target:
        report = report_of("dump", target.pid)
    assert (report["state"], report["findings"]) == ("ok", [])
