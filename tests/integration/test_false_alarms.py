"""Healthy programs in other runtimes, whose futexes and joins look like glibc's hangs."""

import os
import subprocess

import pytest

from tests.capture.waits import scenes
from tests.capture.waits.test_healthy import at_work
from tests.support import PROGRAMS, report_of, require, running, wait_until

SOURCES = PROGRAMS / "locks"


def java(_):
    return [require("java"), "-XX:TieredStopAtLevel=1", SOURCES / "Pool.java"]


def node(_):
    return [require("node"), SOURCES / "pool.js"]


def rust(folder):
    command = [require("rustc"), "-O", "-Cstrip=symbols", SOURCES / "pool.rs"]
    subprocess.run([*command, "-o", folder / "pool"], check=True)
    return [folder / "pool"]


def go(folder):
    command = [require("go"), "build", "-o", folder / "pool", SOURCES / "pool.go"]
    subprocess.run(command, check=True, env={**os.environ, "GOCACHE": str(folder / "cache")})
    return [folder / "pool"]


@pytest.mark.parametrize(
    ("runtime", "kinds"),
    [
        (java, {"join", "condvar"}),
        (node, {"condvar", "semaphore"}),
        (rust, {"join", "futex"}),
        (go, {"futex"}),
    ],
)
def test_an_idle_runtime_is_ok(runtime, kinds, tmp_path):
    with running(*runtime(tmp_path)) as process:
        wait_until(
            lambda: (
                sum(bool(scenes.is_blocked(task)) for _, task in scenes.tasks_of(process.pid)) > 4
            ),
            "its pool to rest",
        )
        report = report_of("dump", process.pid)
    assert (report["state"], report["findings"]) == ("ok", [])
    assert kinds <= {wait["kind"] for wait in report["waits"]}
    assert not any(wait["abandoned"] for wait in report["waits"])


def test_a_long_sqlite_query_is_slow_and_its_holder_is_named(tmp_path):
    scene = scenes.Scene("interpreter.py long_query", "second mutex first")
    with scenes.staged(scene, tmp_path) as process:
        report = report_of("dump", process.pid)
    scenes.check_edges(scene, scenes.waits_of(report))
    assert report["state"] == "slow"


def test_threads_that_share_the_gil_are_ok(tmp_path):
    with at_work("interpreter.py contends", "busy", tmp_path) as process:
        report = report_of("dump", process.pid)
    assert (report["state"], report["findings"]) == ("ok", [])


@pytest.mark.parametrize(("scenario", "name"), [("ordered", "busy"), ("short_lived", "churn")])
def test_heavy_contention_is_no_hang(scenario, name, tmp_path):
    with at_work(f"healthy.c {scenario}", name, tmp_path) as process:
        report = report_of("dump", process.pid)
    assert report["state"] not in ("deadlock", "stall")
