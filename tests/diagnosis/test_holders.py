"""Holders inferred from pasted stacks."""

import pytest

from tests.readers.support import analyze, fixture

LOCKING = ["__lll_lock_wait (futex=0x4040 <queue>, private=0)", "pthread_mutex_lock ()"]
WANTS_GIL = ["pthread_cond_timedwait ()", "take_gil ()", "_PyEval_EvalFrameDefault ()"]
IN_EXTENSION = ["usleep ()", "work () from /a/ext.so", "_PyEval_EvalFrameDefault ()"]
IN_SLEEP = ["clock_nanosleep ()", "time_sleep ()", "_PyEval_EvalFrameDefault ()"]


def gdb(*stacks):
    return "".join(
        f"Thread {n} (LWP {n}):\n" + "".join(f"#{i}  0x10 in {f}\n" for i, f in enumerate(frames))
        for n, frames in enumerate(stacks, 1)
    )


def waits(text):
    report = analyze(text)
    assert all(wait.evidence == "inferred" for wait in report.waits)
    return {wait.waiter: (wait.kind, wait.holders) for wait in report.waits}


def test_a_constructor_holds_the_loaders_lock():
    assert waits(fixture("loader.gdb.txt")) == {
        "t5125": ("loader", ["t5124"]),
        "t5124": ("join", ["t5125"]),
    }


def test_a_mark_names_the_gils_holder():
    assert waits(fixture("gil.pystack-native.txt"))["t5857"] == ("gil", ["t5846"])


@pytest.mark.parametrize(
    ("others", "holders"),
    [([IN_EXTENSION, IN_SLEEP], ["t2"]), ([IN_EXTENSION, IN_EXTENSION], []), ([IN_SLEEP], [])],
)
def test_without_marks_only_a_sole_candidate_holds_the_gil(others, holders):
    assert waits(gdb(WANTS_GIL, *others))["t1"] == ("gil", holders)


@pytest.mark.parametrize(
    ("command", "holders"),
    [("p *(pthread_mutex_t *) 0x4040", ["t2"]), ("print queue", ["t2"]), ("p other", [])],
)
def test_a_printed_owner_counts_if_it_is_this_locks(command, holders):
    printed = f"(gdb) {command}\n$1 = {{__data = {{__lock = 2,\n    __owner = 2, __nusers = 1}}}}\n"
    assert waits(gdb(LOCKING, IN_SLEEP) + printed)["t1"] == ("mutex", holders)


def test_a_thread_in_the_locking_function_is_only_a_suspect():
    (wait,) = analyze(gdb([*LOCKING, "flush ()"], ["write ()", "flush ()"], IN_SLEEP)).waits
    assert (wait.resource, wait.holders, wait.suspects) == ("0x4040", [], ["t2"])
