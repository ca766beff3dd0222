"""Programs that work, though a plain reading of their locks shows a hang."""

import contextlib

import pytest

from hangdog.capture.live import Capturer
from hangdog.diagnosis.engine import diagnose
from tests.capture.waits import scenes
from tests.support import report_of, running, wait_until


@contextlib.contextmanager
def at_work(command, name, folder, **options):
    with running(*scenes.command_of(command, **options), cwd=folder) as process:
        wait_until(lambda: name in dict(scenes.tasks_of(process.pid)), f"a thread called {name}")
        yield process


HEALTHY = {
    "healthy.c leader_follower accept": "pool",
    "healthy.c leader_follower read": "pool",
    "healthy.c leader_follower poll": "pool",
    "healthy.c leader_follower condvar": "pool",
    "healthy.c standby": "standby",
    "healthy.c file_between_threads": "sibling",
    "healthy.c unfair 20": "starved",
    "healthy.c overlapping_readers": "writer",
    "healthy.c convoy": "turn",
    "healthy.c backing_off 20": "back-off",
    "healthy.c backing_off 2000": "back-off",
    "healthy.c handed_over": "relocker",
    "interpreter.py joins_process": "joiner",
}


def test_none_is_called_a_hang(tmp_path):
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(at_work(*pair, tmp_path)).pid for pair in HEALTHY.items()]
        report = report_of("dump", *pids)
    alarms = [f["summary"] for f in report["findings"] if f["state"] in ("deadlock", "stall")]
    assert not alarms
    assert {"mutex", "flock", "waitpid"} <= {wait["kind"] for wait in report["waits"]}


@pytest.mark.parametrize(("scenario", "name"), [("ordered", "busy"), ("short_lived", "churn")])
def test_no_single_scan_of_busy_threads_shows_a_deadlock(scenario, name, tmp_path):
    with (
        at_work(f"healthy.c {scenario}", name, tmp_path) as process,
        Capturer([process.pid]) as capturer,
    ):
        reports = [diagnose([capturer.snapshot()]) for _ in range(15)]
    assert any(wait.kind == "mutex" for report in reports for wait in report.waits)
    assert "deadlock" not in {report.state for report in reports}
