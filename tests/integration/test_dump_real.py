"""`dump` and `watch` on others' programs, idle and under load: no finding, failure or harm."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.sidecar.support import answers, ask, free_port, repeating, watching
from tests.support import PROGRAMS, ROOT, report_of, require, running, wait_until

DUMPS = int(os.environ.get("HANGDOG_TEST_DUMPS", "1"))  # of each program, idle and again loaded
SOURCES = PROGRAMS / "healthy"
NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{port}; location / {{ return 200 ok; }} }} }}
"""


def check(pid, causes=()):
    for _ in range(DUMPS):
        report = report_of("dump", pid)
        assert [f["summary"] for f in report["findings"] if f["cause"] not in causes] == []
        assert report["state"] in (("ok", "slow") if causes else ("ok",)), report["gaps"]
        assert not [gap for gap in report["gaps"] if "hangdog failed" in gap or "not read" in gap]


@contextlib.contextmanager
def watched(pid, folder):
    with watching(folder / "out", pid, "--stall", 0.5, "--fail-after", 1) as dog:
        dog.await_signal("locks")
        yield dog
        assert not (dog.all("incident") or dog.all("hang") or dog.saved())


def nginx(port, folder):
    (folder / "nginx.conf").write_text(NGINX.format(port=port))
    return [require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]


def java(port, _):
    return [require("java"), SOURCES / "Server.java", port]


def node(port, _):
    return [require("node"), SOURCES / "server.js", port]


def python(port, _):
    return [sys.executable, SOURCES / "server.py", port]


@pytest.mark.parametrize("server", [nginx, java, node, python])
def test_an_http_server(server, tmp_path):
    port = free_port()
    with running(*server(port, tmp_path), ready=None) as process:
        wait_until(lambda: answers(port), "an answer", timeout=60)
        with watched(process.pid, tmp_path) as dog:
            dog.stays_calm(1.5)
            with repeating(lambda: ask(port, "/")[0], threads=4) as watched_codes:
                dog.stays_calm(1.5)
        check(process.pid)
        with repeating(lambda: ask(port, "/")[0], threads=4) as codes:
            check(process.pid)
        assert set(codes) == set(watched_codes) == {200}


@contextlib.contextmanager
def postgres():
    """It refuses to run as root, and `nobody` cannot enter pytest's folders."""
    tools = Path(
        shutil.which("postgres") or max(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    )
    how = {"user": "nobody"} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if how:
            shutil.chown(folder, **how)
        how["cwd"] = folder
        initdb = [tools.with_name("initdb"), "--no-sync", "-U", "bench", "data"]
        subprocess.run(initdb, check=True, capture_output=True, **how)
        options = ("-D", "data", "-k", folder, "-h", "", "-F")
        with running(tools, *options, ready=None, **how) as server:
            client = [require("pgbench"), "-h", folder, "-U", "bench", "postgres"]
            try:
                wait_until(lambda: succeeds([*client, "-i"]), "its tables")
                yield server, client
            finally:
                server.terminate()  # its children are in groups of their own
                server.wait()


def succeeds(command):
    return subprocess.run(command, capture_output=True).returncode == 0


def test_postgresql(tmp_path):
    require("pgbench")
    with postgres() as (server, client):
        load = partial(succeeds, [*client, "-c", "6", "-T", "2"])
        with watched(server.pid, tmp_path) as dog:
            dog.stays_calm(1.5)
            with repeating(load) as watched_runs:
                dog.stays_calm(1.5)
        check(server.pid)
        with repeating(load) as runs:
            check(server.pid)
        assert set(runs) == set(watched_runs) == {True}


def test_a_parallel_build_is_at_most_slow(tmp_path):
    source = ROOT / "tests/programs/locks/wrappers.cpp"
    rule = f"%.o:\n\t{require('g++')} -std=c++20 -O2 -pipe -c {source} -o $@\n"
    (tmp_path / "Makefile").write_text(rule)
    goals = [f"{number}.o" for number in range(100)]
    with running(require("make"), "-j2", *goals, ready="/", cwd=tmp_path) as make:
        check(make.pid, causes=("compiling",))
        assert make.poll() is None
