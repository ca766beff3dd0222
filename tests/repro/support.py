"""Runs the harness as users do, on stand-ins that end a worker whose binding misbehaves."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

TP_HANG = [sys.executable, "-m", "repro.tp_hang"]
STRICT = {"HANGDOG_SIM_STRICT": "1"}


def run(*command, **variables):
    environment = {**os.environ, **STRICT, **variables}
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)


def tp_hang(*arguments, **variables):
    return run(*TP_HANG, *arguments, **variables)


def series_of(*arguments, driver="sim", code=0, **variables):
    result = tp_hang("--driver", driver, "--json", *arguments, **variables)
    assert result.returncode == code, result.stderr + result.stdout[:3000]
    return json.loads(result.stdout)


def trial_of(*arguments, **options):
    (trial,) = series_of(*arguments, **options)["trials"]
    return trial


def fault(folder, code):
    """Variables with which each worker runs `code` before its job."""
    guard = 'import os, sys, time\nif "repro.worker" in sys.orig_argv:\n'
    (folder / "sitecustomize.py").write_text(guard + textwrap.indent(textwrap.dedent(code), "    "))
    return {"PYTHONPATH": str(folder)}


def assert_names_the_leader(trial):
    """The hang's report has the leader as the lock's holder, and all other ranks as waiters."""
    assert (trial["outcome"], trial["released_by_abort"]) == ("hang", True), trial["detail"]
    report, leader = trial["report"], min(2, trial["ranks"] - 1)
    rank_of = {thread["id"]: thread["rank"] for thread in report["threads"]}
    on_lock = [wait for wait in report["waits"] if wait["kind"] == "rwlock"]
    peers = [rank for rank in range(trial["ranks"]) if rank != leader]
    assert sorted(rank_of[wait["waiter"]] for wait in on_lock) == peers
    for wait in on_lock:
        assert ([rank_of[h] for h in wait["holders"]], wait["evidence"]) == ([leader], "observed")
    loads = trial["trigger"] in ("lazy-load", "cublas-first-use")
    assert report["state"] == "deadlock"
    assert report["findings"][0]["cause"] == (
        "cuda-lazy-loading" if loads else "cuda-implicit-sync"
    )
    assert report["findings"][0]["ranks"] == [leader]


def processes_marked(marker):
    """The living processes whose environment holds the marker."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue  # it has ended, or is another user's
    return found
