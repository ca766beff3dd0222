"""Starts the programs of tests/programs/capture, and reads them."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

from hangdog.capture.live import Capturer
from tests.support import build, running, wait_until

FRAME_POINTERS = {"omitted": ["-fomit-frame-pointer"], "kept": ["-fno-omit-frame-pointer"]}

# For each thread of shapes.c, the functions of its own that its stack has, innermost first.
SHAPES = {
    "plain": ["inner", "middle", "outer"],
    "twin": ["inner", "middle", "outer"],
    "locals": ["inner", "with_locals", "littered_locals"],
    "alloca": ["inner", "with_alloca", "littered_alloca"],
    "tail call": ["inner", "with_alloca", "littered_tail_call"],
    "realigned": ["inner", "with_alloca", "realigned"],
    "signal": ["inner", "handler", "faulting", "interrupted"],
    "sigaltstack": ["inner", "handler", "faulting", "interrupted", "on_other_stack"],
    "noreturn": ["never_returns", "ends_in_call"],
    "nameless": ["inner", None],
    "mangled": ["inner", "engine::Queue<int>::take(int const&)", "f"],
    "generated": ["inner", "with_alloca", "calls_generated"],
}


def shapes_program(*flags):
    return build("capture/shapes.c", "-rdynamic", *flags)


def shapes_library():
    return build("capture/shapes.c", "-shared", "-fPIC", "-Wl,-soname,libshapes.so.1")


def witness_program():
    return build("capture/witness.c", "-rdynamic")


def witness(*kinds, **options):
    return running(witness_program(), *kinds, **options)


def noticed(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def capture(*pids, **options):
    with Capturer(pids, **options) as capturer:
        return capturer.snapshot()


def by_name(snapshot):
    return {thread.name: thread for thread in snapshot.threads}


def functions(thread):
    return [frame.function for frame in thread.frames]


def assert_shapes(threads, module):
    """`threads` is by name. Below each shape lies the nameless function that started it."""
    found = {
        name: [frame.function for frame in threads[name].frames if frame.module == module]
        for name in SHAPES
    }
    for name, expected in SHAPES.items():
        assert found[name] == [*expected, None], (name, found[name])
        assert threads[name].truncated is None, (name, threads[name].truncated)


def status(pid, key):
    """One field of each thread's status, by tid."""
    return {
        int(path.parent.name): path.read_text().partition(f"\n{key}:")[2].split()[0]
        for path in Path(f"/proc/{pid}/task").glob("*/status")
    }


def await_states(pid, *states):
    wait_until(lambda: set(status(pid, "State").values()) == set(states), f"states {states}")


@contextmanager
def traced(tid):
    """Hold a thread as a debugger would, without stopping it."""
    seize = (
        "import ctypes, sys; assert not ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0)"
    )
    with running(
        sys.executable, "-c", f"{seize}; print('ready', flush=True); input()", tid
    ) as tracer:
        yield tracer
