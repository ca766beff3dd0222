"""`hangdog analyze` on what real programs print when they fail."""

import os
import subprocess
import sys

import pytest

from tests.support import PROGRAMS, build, report_of, require

LOOPBACK_ONLY = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'


def verdicts(*paths, **options):
    findings = report_of("analyze", *paths, **options)["findings"]
    return [(finding["cause"], finding["ranks"]) for finding in findings]


def gloo_job(fault, folder, **environment):
    """The log of a job whose rank 2 misbehaves. Its store would listen on every interface."""
    command = [require("unshare"), "-n", "sh", "-c", LOOPBACK_ONLY, "sh"]
    if fault in ("killed", "raises"):  # torchrun's own report of the end is part of the evidence
        command += [require("torch/bin/torchrun"), "--nproc-per-node=4", "--master-addr=127.0.0.1"]
    else:
        command += [require("torch/bin/python")]
    command += [PROGRAMS / "logs" / "gloo_job.py", fault, folder]
    environment["GLOO_SOCKET_IFNAME"] = "lo"
    log = folder / "job.log"
    with log.open("w") as output:
        subprocess.run(command, stdout=output, stderr=output, env=os.environ | environment)
    return log


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("skip", [("collective-missing-rank", [2])]),
        ("broadcast", [("collective-mismatch", [2])]),
        ("none", []),
    ],
)
def test_real_flight_recorders(tmp_path, fault, expected):
    log = gloo_job(fault, tmp_path, TORCH_FR_BUFFER_SIZE="100")
    for suffix in ("pickle", "json"):
        dumps = sorted(tmp_path.glob(f"trace_*.{suffix}"))
        assert len(dumps) == 4, log.read_text()
        assert verdicts(*dumps) == expected
    assert verdicts(tmp_path) == expected


@pytest.mark.parametrize(
    ("fault", "debug", "expected"),
    [
        ("killed", "OFF", ("peer-lost", [2])),
        ("raises", "OFF", ("peer-lost", [2])),
        ("monitored", "OFF", ("collective-missing-rank", [2])),
        ("size", "OFF", ("collective-mismatch", [])),
        ("broadcast", "DETAIL", ("collective-mismatch", [2])),
    ],
)
def test_a_real_jobs_log(tmp_path, fault, debug, expected):
    log = gloo_job(fault, tmp_path, TORCH_DISTRIBUTED_DEBUG=debug)
    assert verdicts(log) == [expected], log.read_text()


def test_a_real_static_tls_failure_and_both_remedies_in_its_advice():
    library = build("logs/static_tls.c", "-shared", "-fPIC")

    def load(**environment):
        command = [sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r})"]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)

    (finding,) = report_of("analyze", "-", input=load().stderr)["findings"]
    assert finding["cause"] == "static-tls-exhausted"
    for advice in finding["advice"][1:]:
        name, _, value = advice.split("export ")[1].split(",")[0].partition("=")
        assert load(**{name: value}).returncode == 0


def test_a_real_crash_in_the_loader_from_its_handler_and_from_gdb():
    program = build("logs/tls_crash.c")
    gdb = [require("gdb"), "-batch", "-ex", "run", "-ex", "bt", program]
    for command in ([program], gdb):
        result = subprocess.run(command, capture_output=True, text=True)
        assert verdicts("-", input=result.stdout + result.stderr) == [("glibc-tls-race", [])]
