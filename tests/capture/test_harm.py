"""A dump harms nothing, and a target that misbehaves still gives a report."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from array import array

import pytest

from hangdog.capture import sampler, space, stacks, stop
from hangdog.capture.live import Capturer
from hangdog.collect import collect
from tests.capture.targets import (
    await_states,
    by_name,
    capture,
    functions,
    noticed,
    status,
    traced,
    witness,
)
from tests.support import build, report_of, running, wait_until

# Stops a thread over and over, so that a kill is all but sure to land inside a stop.
STOP_FOR_EVER = """
import os, sys, time
from hangdog.capture.maps import Maps
from hangdog.capture.stop import stop
tid, until = int(sys.argv[1]), time.monotonic() + 60
memory, maps = os.open(f"/proc/{tid}/mem", 0), Maps(open(f"/proc/{tid}/maps", "rb").read())
stop(tid, memory, maps.ends)
print("ready", flush=True)
while time.monotonic() < until:
    stop(tid, memory, maps.ends)
"""


def test_sleepers_are_neither_woken_nor_interrupted():
    with witness("sleepers") as process:
        await_states(process.pid, "S")
        before = status(process.pid, "voluntary_ctxt_switches")
        report = report_of("dump", process.pid, "--samples", 2)
        assert status(process.pid, "voluntary_ctxt_switches") == before
        assert noticed(process)["interrupted"] == 0
    calls = {thread["name"]: thread["frames"][0]["function"] for thread in report["threads"]}
    assert (calls["epoll"], calls["recv"]) == ("epoll_wait", "recv")


def test_a_thread_that_keeps_waking_is_read_asleep():
    def caught():
        return "epoll_wait" in functions(by_name(capturer.snapshot())["loop"])

    with witness("loop-50us") as process, Capturer([process.pid]) as capturer:
        for _ in range(10):
            wait_until(caught, "the loop's stack")
        assert noticed(process)["interrupted"] == 0


def test_a_busy_child_is_not_stopped_just_because_its_parent_waits_for_it():
    child = [build("capture/witness.c"), "main-loop"]
    with (
        running("sh", "-c", '"$@"; exit', "sh", *child) as shell,
        Capturer([shell.pid]) as capturer,
    ):
        samples = [capturer.snapshot() for _ in range(10)]
    assert any(wait.kind == "waitpid" for wait in samples[-1].waits)
    assert not any(thread.was_stopped for sample in samples for thread in sample.threads)


def test_a_thread_that_fell_asleep_since_our_last_look_is_spared():
    with witness("sleepers") as process:
        tid = by_name(capture(process.pid))["epoll"].tid
        sleeps = int(status(process.pid, "voluntary_ctxt_switches")[tid])
        with pytest.raises(BlockingIOError):
            stop.stop(tid, -1, array("Q"), sleeps - 1)
        assert noticed(process)["interrupted"] == 0
        stop.stop(tid, -1, array("Q"), sleeps)  # which shows that the witness would have noticed
        wait_until(lambda: noticed(process)["interrupted"] == 1, "the EINTR")


def test_a_thread_that_cannot_stop_is_let_go_and_runs_on_when_it_leaves_the_kernel(monkeypatch):
    monkeypatch.setattr(stop, "PATIENCE", 0.05)
    with witness("kernel") as process:
        snapshot = capture(process.pid)
        [tid] = [thread.tid for thread in snapshot.threads if thread.state == "blocked"]
        with pytest.raises(TimeoutError):
            stop.stop(tid, -1, array("Q"))
        wait_until(lambda: status(process.pid, "TracerPid")[tid] == "0", "its release")
        os.kill(snapshot.processes[1].pid, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{process.pid}/task/{tid}"), "its end")


def test_our_stops_are_left_out_of_the_counters():
    with witness("pauses") as process, Capturer([process.pid]) as capturer:
        thread = [by_name(capturer.snapshot())["pauses"] for _ in range(6)][-1]
        stops = len(noticed(process)["pauses_ns"])
        with open(f"/proc/{thread.tid}/schedstat") as file:
            wakeups = int(file.read().split()[2])
    assert 1 <= stops <= 6
    assert thread.wakeups <= wakeups - (stops - 1)


def test_no_signal_is_lost_in_a_storm():
    with witness("storm") as process, Capturer([process.pid]) as capturer:
        stopped = sum(bool(by_name(capturer.snapshot())["storm"].frames) for _ in range(30))
        told = noticed(process)
    assert stopped > 0
    assert told["received"] == told["sent"] > 0


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_dump_leaves_nothing_stopped_and_loses_no_signal(kill):
    delays = random.Random(kill)
    with witness("storm") as process:
        tid = max(status(process.pid, "State").keys() - {process.pid})
        for _ in range(3):
            command = sys.executable, "-c", STOP_FOR_EVER, tid
            with running(*command, stderr=subprocess.DEVNULL) as dump:
                time.sleep(delays.uniform(0, 0.005))
                dump.send_signal(kill)
                dump.wait()
            assert set(status(process.pid, "TracerPid").values()) == {"0"}
            await_states(process.pid, "S", "R")
        told = noticed(process)
    assert told["received"] == told["sent"] > 0


def test_threads_that_come_and_go_leave_the_rest_whole():
    with witness("sleepers", "churn") as process, Capturer([process.pid]) as capturer:
        for _ in range(15):
            snapshot = capturer.snapshot()
            assert functions(by_name(snapshot)["epoll"])[0] == "epoll_wait"
            assert len({thread.id for thread in snapshot.threads}) == len(snapshot.threads)
            assert snapshot.gaps == []


def test_a_target_that_exits_keeps_its_samples_and_its_exit_code(monkeypatch):
    snapshot = Capturer.snapshot

    def snapshot_then_kill(capturer):
        taken = snapshot(capturer)
        os.kill(process.pid, signal.SIGTERM)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        return taken

    monkeypatch.setattr(Capturer, "snapshot", snapshot_then_kill)
    with witness("clock") as process:
        [sample] = collect([process.pid])
        assert process.wait() == -signal.SIGTERM
    assert "clock" in by_name(sample)
    assert any("exited" in gap for gap in sample.gaps)


def test_a_target_killed_at_any_moment_gives_a_snapshot():
    delays = random.Random(1)
    for _ in range(8):
        with witness("sleepers", "clock") as process, Capturer([process.pid]) as capturer:
            killer = threading.Timer(delays.uniform(0, 0.04), process.kill)
            killer.start()
            gaps = [gap for _ in range(5) for gap in capturer.snapshot().gaps]
            killer.join()
            assert process.wait() == -signal.SIGKILL
            assert [gap for gap in gaps if "exited" not in gap] == []
            assert capturer.snapshot().gaps == [f"pid {process.pid} has exited"]


def test_a_stopped_target_is_read_and_stays_stopped():
    with witness("sleepers", "clock") as process:
        process.send_signal(signal.SIGSTOP)
        await_states(process.pid, "T")
        snapshot = capture(process.pid)
        assert set(status(process.pid, "State").values()) == {"T"}
    assert {thread.state for thread in snapshot.threads} == {"stopped"}
    assert all(thread.frames for thread in snapshot.threads)


def test_a_runner_that_is_already_traced_is_a_gap_that_names_the_tracer():
    with witness("sleepers", "clock") as process:
        tid = by_name(capture(process.pid))["clock"].tid
        with traced(tid) as tracer:
            snapshot = capture(process.pid)
    assert snapshot.gaps == [
        f"no stack for thread {tid} of pid {process.pid}: "
        f"it is running, and pid {tracer.pid} already traces it"
    ]
    assert by_name(snapshot)["epoll"].frames


def test_runners_that_there_is_no_time_for_are_a_gap_but_a_holder_is_still_read(monkeypatch):
    monkeypatch.setattr(stacks, "_RUNNERS_SECONDS", 0)
    with witness("clock") as busy, running(build("capture/crowd.c")) as hung:
        wait_until(lambda: list(status(hung.pid, "State").values()).count("S") == 4, "the waiters")
        snapshot = capture(busy.pid, hung.pid)
    [gap] = snapshot.gaps
    assert f"thread {by_name(snapshot)['clock'].tid} of pid {busy.pid}" in gap
    assert by_name(snapshot)["rank-2"].frames


def test_an_nvml_that_never_returns_is_a_gap(tmp_path, monkeypatch):
    (tmp_path / "libnvidia-ml.so.1").symlink_to(build("capture/stuck.c", "-shared", "-fPIC"))
    monkeypatch.setattr("hangdog.collect._DEVICE_PATIENCE", 0.5)
    with witness("sleepers") as process:
        samples = collect([process.pid], 2, {"LD_LIBRARY_PATH": str(tmp_path)})
    assert [sample.gaps for sample in samples] == [[], ["NVML did not answer in time"]]
    assert all(by_name(sample)["epoll"].frames for sample in samples)


def test_a_file_that_never_opens_is_a_gap_and_is_not_tried_again(monkeypatch):
    mount_is_back, attempts = threading.Event(), []
    open_same_file = space.open_same_file

    def open_on_dead_mount(paths, first_page):
        if any(f"/{stuck.pid}/" in path for path in paths):
            attempts.append(paths)
            mount_is_back.wait()
        return open_same_file(paths, first_page)

    with witness("sleepers") as stuck, running("sh", "-c", "echo ready; read line") as other:
        monkeypatch.setattr(space, "open_same_file", open_on_dead_mount)
        monkeypatch.setattr(sampler, "PATIENCE", 1.5)
        with Capturer([stuck.pid, other.pid]) as capturer:
            for snapshot in (capturer.snapshot(), capturer.snapshot()):
                [gap] = snapshot.gaps
                assert f"pid {stuck.pid}" in gap
                assert "dead network mount" in gap
                assert by_name(snapshot)["epoll"].state == "sleeping"
                assert by_name(snapshot)["sh"].frames
            assert len(attempts) == 1
            mount_is_back.set()
            wait_until(lambda: by_name(capturer.snapshot())["epoll"].frames, "its stacks")
