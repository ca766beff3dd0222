import contextlib
import os
import socket
import sys

import pytest

from hangdog.devices import nccl_ras
from hangdog.errors import HangdogError
from hangdog.model.threads import Process
from tests.support import PROGRAMS, report_of, running


@contextlib.contextmanager
def service(mode, port=None):
    if port is None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
    address = {"NCCL_RAS_ADDR": f"localhost:{port}"}
    program = PROGRAMS / "devices/ras_server.py"
    with running(sys.executable, program, mode, port, env=os.environ | address) as process:
        process.port = port
        process.described = Process("p", process.pid, environment=address)
        yield process


def times_asked(process):
    process.kill()
    return process.stdout.read().count("asked")


@pytest.mark.parametrize("mode", ["json", "text"])
def test_dump_names_the_rank_that_lags_in_both_answers(mode):
    with service(mode) as job:
        report = report_of("dump", job.pid, "--samples", 1, "--nccl-ras")
        assert times_asked(job) == 2
    first = report["findings"][0]
    assert (first["cause"], first["state"]) == ("collective-missing-rank", "stall")
    assert first["ranks"] == [2]


def test_nothing_is_asked_by_default():
    with service("json") as job:
        report_of("dump", job.pid, "--samples", 1)
        assert times_asked(job) == 0


def test_a_port_shared_with_another_job_is_left_alone():
    with service("json") as ours, service("json", ours.port) as theirs:
        assert nccl_ras.find_service([ours.described, theirs.described]).port == ours.port
        report = report_of("dump", ours.pid, "--samples", 1, "--nccl-ras")
        assert (times_asked(ours), times_asked(theirs)) == (0, 0)
    assert any("a process outside this dump listens" in gap for gap in report["gaps"])


def test_a_job_without_the_service():
    with service("json") as job:
        job.kill()
        job.wait()
        with pytest.raises(HangdogError, match=f"nothing listens on port {job.port}"):
            nccl_ras.find_service([job.described])


@pytest.mark.parametrize(
    ("mode", "timeout", "message"),
    [("silent", 0.2, "did not answer within 0.2 s"), ("foreign", 30, "is not NCCL's")],
)
def test_a_service_that_misbehaves(mode, timeout, message):
    with service(mode) as job, pytest.raises(HangdogError, match=message):
        nccl_ras.query(nccl_ras.find_service([job.described]), timeout)
