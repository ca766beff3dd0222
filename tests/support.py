"""Builds and starts the programs that tests look at, and runs our commands as users do."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests" / "programs"
COMPONENTS = ROOT / ".components"
HANGDOG = [sys.executable, "-m", "hangdog"]


def require(program):
    """The path of a program on PATH or under .components. Missing, it fails CI and skips else."""
    path = COMPONENTS / program
    found = str(path) if "/" in program and path.exists() else shutil.which(program)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{program} is missing: run `make components`")
    return found


def build(source, *flags):
    """Compile a C or C++ file of tests/programs, optimised and stripped, once for each content."""
    source = PROGRAMS / source
    compiler = require("g++" if source.suffix == ".cpp" else "cc")
    command = [compiler, "-O2", "-s", "-pthread", "-Wall", "-Werror", str(source), *map(str, flags)]
    inputs = [source, *sorted(source.parent.glob("*.h"))]
    digest = hashlib.sha256(repr(command).encode() + b"".join(p.read_bytes() for p in inputs))
    folder = ROOT / "build" / "programs" / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / (f"lib{source.stem}.so" if "-shared" in flags else source.stem)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run([*command, "-o", folder / "partial"], check=True)
            (folder / "partial").rename(output)
    return output


@contextlib.contextmanager
def running(*command, ready="ready", **options):
    """Start a program, wait for a line that starts with `ready`, and end its whole group after.

    The lines that it printed up to then, that one included, are in `process.lines`.
    """
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            process.lines = []
            while ready and not (process.lines and process.lines[-1].startswith(ready)):
                line = process.stdout.readline()
                assert line, f"{command[0]} ended before it was ready: {process.lines}"
                process.lines.append(line.rstrip("\n"))
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, what, timeout=30):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def hangdog(*arguments, **options):
    command = [*HANGDOG, *map(str, arguments)]
    return subprocess.run(command, **{"capture_output": True, "text": True, **options})


def report_of(*arguments, **options):
    """The JSON report of `hangdog dump ...` or `hangdog analyze ...`; checks the exit code too."""
    result = hangdog(*arguments, "--json", **options)
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (report["state"] in ("deadlock", "stall", "failed"))
    return report
