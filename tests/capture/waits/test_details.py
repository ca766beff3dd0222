"""What an edge says beyond its kind and its holder."""

import os
import signal
from pathlib import Path

import pytest
from msgspec.structs import replace

from hangdog.capture.live import Capturer
from hangdog.capture.waits import read_waits
from tests.capture.waits import scenes
from tests.capture.waits.scenes import Scene, names, staged, wait_of
from tests.support import report_of, running, wait_until

KNOWN = {scene.command: scene for scene in scenes.C_SCENES + scenes.PROCESS_SCENES}


def glance(pid, samples=1):
    return report_of("dump", pid, "--samples", samples)


def pid_of(process, name):
    return int(dict(scenes.tasks_of(process.pid))[name].name)


def test_all_waiters_name_one_rwlock_with_their_own_mode_and_timeout(tmp_path):
    with staged(KNOWN["mutexes.c behind_writer"], tmp_path) as process:
        report = glance(process.pid)
    waits = [wait_of(report, n) for n in ("reader", "writer", "timed-reader", "timed-writer")]
    assert len({wait["resource"] for wait in waits}) == 1
    assert [wait["mode"] for wait in waits] == ["read", "write", "read", "write"]
    assert [wait["timed"] for wait in waits] == [False, False, True, True]
    assert 3000 < waits[2]["time_left"] <= 3600
    assert all(wait["confirmed"] and wait["evidence"] == "observed" for wait in waits)
    # One sample cannot tell slow from stuck, but the likely cause is given.
    assert (report["state"], report["findings"][0]["cause"]) == ("unknown", "lock-held")
    assert names(report, report["findings"][0]["threads"]) == ["holder"]


def test_a_reader_is_only_ever_a_suspect(tmp_path):
    with staged(KNOWN["mutexes.c behind_reader"], tmp_path) as process:
        report = glance(process.pid)
    wait = wait_of(report, "writer")
    assert (wait["holders"], wait["readers"]) == ([], 1)
    assert "does not record its readers" in wait["reason"]
    assert names(report, wait["suspects"]) == ["holder"]
    assert report["findings"][0]["evidence"] == "inferred"


@pytest.mark.parametrize(
    ("command", "fate"),
    [("mutexes.c holder_exited", "exited"), ("processes.c held_over_fork", "forked")],
)
def test_says_what_became_of_a_holder_from_the_waiters_process_alone(command, fate, tmp_path):
    with staged(KNOWN[command], tmp_path) as process:
        wait = wait_of(glance(pid_of(process, "a")), "a")
    assert (wait["abandoned"], wait["holders"]) == (fate, [])
    assert str(wait["recorded_holder"]) in wait["reason"]


@pytest.mark.parametrize(
    "command", ["processes.c shared_crossed", "processes.c files_crossed flock"]
)
def test_a_holder_outside_the_dump_is_named_and_not_called_dead(command, tmp_path):
    with staged(KNOWN[command], tmp_path) as process:
        report = glance(pid_of(process, "b"))
    wait = wait_of(report, "b")
    assert (wait["recorded_holder"], wait["abandoned"]) == (process.pid, None)
    assert report["state"] != "deadlock"


def test_a_shell_holds_the_flock_that_its_exited_child_took(tmp_path):
    script = "exec 9>x.lock; flock 9; flock x.lock true & echo ready; read line"
    with running("sh", "-c", script, cwd=tmp_path) as process:
        scenes.await_scene(process.pid, {"flock": ("flock", [])})
        report = glance(process.pid, 2)
    wait = wait_of(report, "flock")
    assert wait["resource"] == str(tmp_path / "x.lock")
    assert "sh" in names(report, wait["holders"])
    assert (report["state"], wait["abandoned"]) == ("ok", None)


@pytest.mark.parametrize("how", ["timed", "monotonic"])
def test_a_timed_wait_is_still_read_after_a_stop(how, tmp_path):
    scene = Scene(f"mutexes.c crossed {how}", scenes.CROSSED)
    with staged(scene, tmp_path) as process:
        task = Path(f"/proc/{process.pid}")
        os.kill(process.pid, signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.kill(process.pid, signal.SIGCONT)
        wait_until(lambda: (task / "syscall").read_text().startswith("219 "), "the restart")
        scenes.await_scene(process.pid, scene.waits())
        report = glance(process.pid)
    scenes.check_edges(scene, scenes.waits_of(report))
    assert 3000 < wait_of(report, "a")["time_left"] <= 3600


@pytest.mark.parametrize(
    "command",
    ["mutexes.c crossed plain", "mutexes.c behind_writer", "runtime.c stdio_crossed"],
)
def test_holders_are_read_without_any_unwinding(command, tmp_path, monkeypatch):
    def without_frames(views):
        for view in views:
            view.threads = {tid: replace(t, frames=()) for tid, t in view.threads.items()}
        return read_waits(views)

    monkeypatch.setattr("hangdog.capture.sampler.read_waits", without_frames)
    with staged(KNOWN[command], tmp_path) as process, Capturer([process.pid]) as capturer:
        snapshot = capturer.snapshot()
    name = {thread.id: thread.name for thread in snapshot.threads}
    found = {name[w.waiter]: (w.kind, [name[h] for h in w.holders]) for w in snapshot.waits}
    assert found == KNOWN[command].waits()
