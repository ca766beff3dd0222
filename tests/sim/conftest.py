"""Runs each test that takes `gpu` in a process of its own, as a driver's state is the process's."""

import gc
import multiprocessing
import os
import signal
import traceback

import pytest

from tests.sim.support import machine

# Importing the bindings takes far longer than a test, so one process does it and forks.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.sim.bindings"])
LIMIT_SECONDS = 120


@pytest.fixture
def gpu(tmp_path):
    """Stands for the module tests.sim.bindings, which the test gets in its own process."""
    return machine(tmp_path)


def _run(test, arguments, results):
    from tests.sim import bindings

    os.environ.clear()
    os.environ.update(arguments["gpu"])
    signal.alarm(LIMIT_SECONDS)
    gc.disable()  # a collection takes enough CPU to look like polling
    try:
        test(**{**arguments, "gpu": bindings})
        results.send(None)
    except BaseException:
        results.send(traceback.format_exc())
    os._exit(0)  # some threads are meant to be stuck


def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    names = test.__code__.co_varnames[: test.__code__.co_argcount]
    if "gpu" not in names:
        return None
    results, sender = PROCESSES.Pipe(duplex=False)
    arguments = {name: pyfuncitem.funcargs[name] for name in names}
    process = PROCESSES.Process(target=_run, args=(test, arguments, sender))
    process.start()
    sender.close()
    try:
        failure = results.recv()
    except EOFError:
        failure = "the test's process died"
    finally:
        process.kill()
        process.join()
    if failure:
        pytest.fail(failure, pytrace=False)
    return True
