"""Python frames and the GIL, from py-spy."""

import os
import sys

import msgspec
import pytest

from hangdog.capture import pyspy
from hangdog.capture.live import Capturer
from tests.capture.targets import await_states, by_name, capture
from tests.support import PROGRAMS, running, wait_until

PROGRAM = PROGRAMS / "capture/threads.py"


@pytest.fixture(scope="module")
def target():
    with running(sys.executable, PROGRAM) as process:
        yield process


def stand_in(folder, monkeypatch, script):
    program = folder / "py-spy"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(pyspy, "find_program", lambda: str(program))


def test_frames_names_and_the_gil_reach_their_threads_without_py_spy_on_path(target, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with Capturer([target.pid]) as capturer:
        samples = capturer.snapshot(), capturer.snapshot()
    for snapshot in samples:
        main, worker = snapshot.threads[0], by_name(snapshot)["rank-5"]
        assert [frame.function for frame in main.python_frames] == ["keep_gil", "<module>"]
        assert (main.holds_gil, worker.holds_gil, worker.rank) == (True, False, 5)
        top = worker.python_frames[0]
        assert (top.function, top.file) == ("rest", str(PROGRAM))
        assert "time.sleep" in PROGRAM.read_text().splitlines()[top.line - 1]
        assert snapshot.gaps == []
        assert b"s3cret" not in msgspec.json.encode(snapshot)


def test_py_spy_runs_again_only_after_python_code_has(monkeypatch):
    program = "def first(): input('ready\\n')\ndef second(): input('moved\\n')\nfirst(); second()"
    with running(sys.executable, "-uc", program) as process, Capturer([process.pid]) as capturer:
        await_states(process.pid, "S")
        capturer.snapshot()
        with monkeypatch.context() as patch:
            patch.setattr(pyspy, "find_program", lambda: pytest.fail("py-spy ran again"))
            assert capturer.snapshot().threads[0].python_frames[0].function == "first"
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        assert capturer.snapshot().threads[0].python_frames[0].function == "second"


def test_a_variable_that_the_program_set_itself_is_seen(target):
    environment = capture(target.pid, python=False).processes[0].environment
    assert environment["CUDA_LAUNCH_BLOCKING"] == "1"


def test_a_py_spy_that_never_returns_is_killed_and_not_started_again(target, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, f"echo $$ >> {tmp_path}/runs; exec /bin/sleep 170")
    monkeypatch.setattr(pyspy, "PATIENCE", 0.7)
    with Capturer([target.pid]) as capturer:
        for snapshot in (capturer.snapshot(), capturer.snapshot()):
            assert snapshot.gaps == [
                f"no Python frames for pid {target.pid}: py-spy did not answer within 0.7 s"
            ]
            assert snapshot.threads[0].frames
    [run] = (tmp_path / "runs").read_text().split()
    wait_until(lambda: not os.path.exists(f"/proc/{run}/exe"), "py-spy's end")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (
            "echo 'Error: Unsupported version of Python' >&2; exit 1",
            "Unsupported version of Python",
        ),
        ("kill -9 $$", "py-spy ended without an answer"),
        ("""echo '[{"frames": [{"name": "half'""", "py-spy's answer could not be read"),
    ],
)
def test_a_py_spy_that_fails_is_a_gap(target, tmp_path, monkeypatch, script, reason):
    stand_in(tmp_path, monkeypatch, script)
    assert capture(target.pid).gaps == [f"no Python frames for pid {target.pid}: {reason}"]


def test_a_missing_py_spy_is_a_gap_with_the_remedy(target, monkeypatch):
    monkeypatch.setattr(pyspy, "find_program", lambda: None)
    [gap] = capture(target.pid).gaps
    assert "pip install py-spy" in gap
