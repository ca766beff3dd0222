"""A real four-rank PyTorch job in which one rank skips or swaps a collective."""

import contextlib

import pytest

from tests.support import PROGRAMS, report_of, require, running, wait_until

PROGRAM = PROGRAMS / "ranks" / "gloo_hang.py"
# The job's store listens on every interface, so it gets a network of its own.
ISOLATED = 'ip link set lo up && GLOO_SOCKET_IFNAME=lo exec "$@"'


@contextlib.contextmanager
def gloo_job(fault, odd_rank):
    command = [require("torch/bin/torchrun"), "--nproc-per-node", 4, "--master-addr", "127.0.0.1"]
    # torchrun gives each rank a session of its own; a PID namespace ends them with it.
    fence = [require("unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with running(
        *fence, "sh", "-c", ISOLATED, "sh", *command, PROGRAM, fault, odd_rank, ready="arrived"
    ) as job:
        for _ in range(3):
            assert job.stdout.readline() == "arrived\n"
        yield job


@pytest.mark.parametrize(
    ("fault", "odd_rank", "cause"),
    [
        ("skip", 2, "collective-missing-rank"),
        ("broadcast", 1, "collective-mismatch"),
        ("barrier", 3, "collective-mismatch"),
    ],
)
def test_names_the_odd_rank_and_its_line(fault, odd_rank, cause):
    lines = PROGRAM.read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if text.endswith(f"# {fault}"))
    with gloo_job(fault, odd_rank) as job:
        report = wait_until(
            lambda: (r := report_of("dump", job.pid))["state"] == "stall" and r, "the stall"
        )
    finding = report["findings"][0]
    assert (finding["cause"], finding["ranks"]) == (cause, [odd_rank])
    assert f"gloo_hang.py:{line}" in finding["summary"]


def test_a_healthy_job_gives_no_finding():
    with gloo_job("none", 0) as job:
        reports = [report_of("dump", job.pid) for _ in range(3)]
    assert [(report["state"], report["findings"]) for report in reports] == [("ok", [])] * 3
