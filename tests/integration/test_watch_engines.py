"""Work pending and flat counters: what the engine's thread waits for decides."""

import contextlib
import sys

import pytest

from tests.sidecar.support import QUICK, free_port, watching
from tests.support import PROGRAMS, running


@contextlib.contextmanager
def stopped_engine(folder, count, form, fate):
    port = free_port()
    url = f"http://127.0.0.1:{port}/metrics"
    with (
        running(sys.executable, PROGRAMS / "servers/engines.py", port, count, form, fate) as server,
        watching(folder, server.pid, *QUICK, "--metrics-url", url) as dog,
    ):
        dog.await_signal("metrics")
        print(file=server.stdin, flush=True)
        yield dog


@pytest.mark.parametrize(
    ("count", "form", "fate", "said"),
    [
        (1, "threads", "python_lock", "Python lock in behind_a_holder"),
        (1, "processes", "multiprocessing_lock", "Python lock in behind_a_holder"),
        (1, "processes", "file_lock", "held by"),
        (2, "threads", "mutex", "held by"),
        (2, "processes", "death", "exited"),
    ],
)
def test_an_engine_that_is_stuck_or_dead(count, form, fate, said, tmp_path):
    with stopped_engine(tmp_path, count, form, fate) as dog:
        assert said in " ".join(dog.logged("hang")["report"].split())
        assert dog.code() == 503 and len(dog.saved()) == 1


@pytest.mark.parametrize(
    ("count", "fate"),
    [(2, "event"), (1, "simple_queue"), (1, "multiprocessing_queue"), (1, "python_lock_at_work")],
)
def test_one_that_may_be_paused_or_at_work_is_only_saved(count, fate, tmp_path):
    with stopped_engine(tmp_path, count, "threads", fate) as dog:
        assert dog.logged("incident")["state"] == "unknown"
        dog.stays_calm(2)
