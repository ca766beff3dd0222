"""The doctor on other glibcs, and without privilege."""

import subprocess
import sys

import pytest

from tests.integration.test_locks import sysroot_flags
from tests.support import build, report_of, require, running

NOBODY = 65534


def checks_of(pid):
    return {check["name"]: check for check in report_of("doctor", pid)["checks"]}


@pytest.mark.parametrize(
    ("version", "race", "tls"),
    [("2.17", "warn", "warn"), ("2.28", "warn", "pass"), ("2.39", "pass", "pass")],
)
def test_the_process_is_judged_by_its_own_glibc(version, race, tls):
    flags = sysroot_flags(version)
    # In an old glibc, TLS descriptors take static TLS while there is any. This 2.28 has the bound.
    library = build("doctor/tls.c", "-shared", "-fPIC", "-DSIZE=1200", "-mtls-dialect=gnu2", *flags)
    second = build(
        "doctor/tls.c", "-shared", "-fPIC", "-DSIZE=800", "-ftls-model=initial-exec", *flags
    )
    loader = build("doctor/loader.c", "-ldl", *flags)
    with running(loader, library, second) as process:
        assert ("static TLS block" in process.lines[1]) == (tls == "warn")
    with running(loader, library) as process:
        checks = checks_of(process.pid)
    assert f"glibc {version} " in checks["glibc-tls-race"]["summary"]
    assert (checks["glibc-tls-race"]["status"], checks["static-tls"]["status"]) == (race, tls)


def test_no_permission_is_a_failed_check_with_its_remedy():
    with running("sh", "-c", "echo ready; exec sleep 60", user=NOBODY, cwd="/") as process:
        # Root without its capabilities can still read this checkout, which nobody may not.
        bare = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        command = [*bare, sys.executable, "-m", "hangdog", "doctor", str(process.pid)]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert "FAIL  permission" in result.stdout and f"user {NOBODY}" in result.stdout
    assert f"pid {process.pid} was not checked" in result.stdout
