"""Each prediction is compared with what the real loader does with really built libraries."""

import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hangdog.doctor.library import Library
from tests.support import build, running

STATIC = "-ftls-model=initial-exec"
ROOMY = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}


def library(size, *flags):
    return build("doctor/tls.c", "-shared", "-fPIC", f"-DSIZE={size}", *flags)


def loading(*libraries, environment=None, flags=()):
    program = build("doctor/loader.c", "-ldl", *flags)
    return running(program, *libraries, env=os.environ | (environment or {}))


@pytest.mark.parametrize(
    ("size", "flags", "environment", "loads"),
    [
        (4096, [STATIC], {}, False),
        (4096, [STATIC, "-DLINKAGE=static"], {}, False),
        (4096, [STATIC], ROOMY, True),
        (64, [STATIC], {}, True),
        (4096, [], {}, True),
        (4096, ["-DBORROWS"], {}, True),
    ],
)
def test_it_warns_of_just_those_that_cannot_be_loaded(doctor, size, flags, environment, loads):
    path = library(size, *flags)
    with loading(path, environment=environment) as process:
        assert ("static TLS block" not in process.lines[0]) == loads
    check = doctor("--libraries", path.parent, environment=environment)["named"]["static-tls"]
    assert check["status"] == ("pass" if loads else "warn")
    if not loads:
        assert f"{path} ({size})" in check["summary"]
        assert any(f"LD_PRELOAD={path}" in advice for advice in check["advice"])


def test_a_process_is_charged_only_for_what_it_loaded_late(doctor):
    path = library(1200, STATIC)
    linked = ("-Wl,--no-as-needed", f"-L{path.parent}", "-ltls", f"-Wl,-rpath,{path.parent}")
    for options, status in (
        ({}, "warn"),
        ({"environment": {"LD_PRELOAD": str(path)}}, "pass"),
        ({"flags": linked}, "pass"),
    ):
        with loading(path, **options) as process:
            assert process.lines[0] == "loaded"
            check = doctor(process.pid)["named"]["static-tls"]
        assert (check["status"], check["pids"]) == (status, [process.pid])


def test_a_library_deleted_since_loading_is_read_or_named_as_a_gap(doctor, tmp_path):
    path = shutil.copy(library(1200, STATIC), tmp_path)
    with loading(path) as process:
        os.unlink(path)
        checkup = doctor(process.pid)
    assert path in checkup["named"]["static-tls"]["summary"] + "".join(checkup["gaps"])


def test_odd_files_among_libraries_are_passed_over(doctor, tmp_path):
    (tmp_path / "libscript.so").write_text("GROUP ( libc.so.6 )")
    (tmp_path / "libdangling.so").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "libpipe.so")
    checkup = doctor("--libraries", tmp_path)
    assert (checkup["named"]["static-tls"]["status"], checkup["gaps"]) == ("pass", [])


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.integers(0, 1 << 16), st.sampled_from([0, 1, 0x7F, 0xFF]), max_size=40))
def test_a_damaged_library_is_no_crash(tmp_path, changes):
    data = bytearray(library(64, STATIC).read_bytes())
    for place, byte in changes.items():
        data[place % 1500 if place % 2 else place % len(data)] = byte
    (tmp_path / "libdamaged.so").write_bytes(data)
    damaged = Library(str(tmp_path / "libdamaged.so"))
    assert damaged.static_tls(descriptors=True) >= 0
    assert all(isinstance(name, str) for name in (damaged.soname, *damaged.needed))
