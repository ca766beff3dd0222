"""The diagnosis leans on nothing that is peculiar to the simulator, and needs no NVML."""

import os

import pytest

from tests.capture.waits import scenes
from tests.support import build, report_of, running, wait_until


def dump(*arguments, nap, until):
    driver = build("driver/libcuda.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
    environment = {**os.environ, "NAP": str(nap), "LD_PRELOAD": str(driver)}
    with running(build("driver/ranks.c", driver), *arguments, env=environment) as process:
        wait_until(lambda: until <= dict(scenes.tasks_of(process.pid)).keys(), f"threads {until}")
        if "rank-0" in until:
            scenes.await_scene(process.pid, {"rank-0": ("rwlock", []), "rank-1": ("rwlock", [])})
        return report_of("dump", process.pid)


def verdicts(report):
    return [(f["state"], f["cause"], f["ranks"]) for f in report["findings"]]


@pytest.mark.parametrize(
    ("call", "nap", "cause"),
    [("launch", 0, "cuda-lazy-loading"), ("free", 50, "cuda-implicit-sync")],
)
def test_the_holder_is_told_from_a_bystander_that_polls_alike(call, nap, cause):
    report = dump("threads", call, nap=nap, until={"rank-0", "rank-1", "rank-3"})
    assert verdicts(report) == [("deadlock", cause, [2])]


def test_ranks_that_poll_with_short_sleeps_wait_for_the_one_outside():
    report = dump("processes", "naps", nap=200, until={"last"})
    assert verdicts(report) == [("stall", "collective-missing-rank", [1])]


def test_a_rank_that_is_gone_is_a_gap_and_nobody_is_blamed():
    report = dump("processes", "exits", nap=200, until={"last"})
    assert verdicts(report) == [("stall", "gpu-kernel-stuck", [])]
    assert "Not in this report: rank 1" in report["gaps"][0]


def test_ranks_that_are_nearly_always_in_the_same_call_are_healthy():
    report = dump("processes", "train", nap=2000, until={"last"})
    assert (report["state"], report["findings"]) == ("ok", [])


def test_spinning_ranks_that_call_nothing_else_are_no_hang():
    report = dump("processes", "compute", nap=0, until={"last"})
    assert report["state"] in ("ok", "slow")
