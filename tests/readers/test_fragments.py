"""A part of a dump gets what it supports: no clean bill of health, and no false culprit."""

import json

import pytest

from hangdog.model.snapshot import FRAGMENT
from tests.readers.support import analyze, answer, fixture, functions

IDLE_HELPER = """Thread 5 (Thread 0x7f0000001000 (LWP 35)):
#0  0x00007f0000002010 in pthread_cond_wait () from /lib/libpthread.so.0
#1  0x00007f0000003010 in blas_thread_server () from /lib/libopenblas.so
"""
INTERRUPTED_LAUNCHER = """Traceback (most recent call last):
  File "train.py", line 9, in <module>
  File "/usr/lib/python3.11/selectors.py", line 415, in select
KeyboardInterrupt
"""


@pytest.mark.parametrize("text", [IDLE_HELPER, INTERRUPTED_LAUNCHER])
def test_idle_threads_prove_nothing_while_others_are_missing(text):
    report = analyze(text)
    assert (report.state, report.findings) == ("unknown", [])
    assert FRAGMENT in report.gaps


@pytest.mark.parametrize(
    "frames",
    [
        ["poll (zmq/sugar/poll.py:1)", "get_response (vllm/v1/executor/multiproc_executor.py:2)"],
        [
            "poll (popen_fork.py:1)",
            "_shutdown_workers (dataloader.py:2)",
            "_next_data (dataloader.py:3)",
        ],
    ],
)
def test_a_wait_for_a_worker_asks_for_the_workers_stacks(frames):
    report = analyze("\n    ".join(['Process 7: x\nThread 7 (idle): "MainThread"', *frames]))
    assert (report.state, report.findings) == ("unknown", [])
    assert any("waits for a worker process" in gap for gap in report.gaps)


def test_line_numbers_that_look_like_ranks_blame_nobody():
    lines = fixture("launch.gdb.txt").splitlines()
    report = analyze("\n".join(f"[{number}] {line}" for number, line in enumerate(lines)))
    assert not any(finding.ranks for finding in report.findings)


def test_a_dump_that_was_logged_as_one_string():
    text = fixture("launch.gdb.txt")
    assert answer(analyze(json.dumps({"message": text}))) == answer(analyze(text))


def test_an_interrupts_traceback_as_rich_draws_it():
    rows = ["/app/train.py:9 in main", "", "❱ 9 for batch in loader:", *[""] * 8]
    rows += ["/lib/torch/utils/data/dataloader.py:1163 in", "_try_get_data", "❱ 1163 get()"]
    box = "".join(f"│ {row:96} │\n" for row in rows) + f"╰{'─' * 98}╯\n"
    report = analyze(box + "KeyboardInterrupt\n")
    assert functions(report.threads[0]) == ["_try_get_data", "main"]
    assert not analyze(box + "ValueError: a bad batch\n").threads
