"""Runs the harness many times on the simulator, and records how often each answer was right."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from repro.scenario import CURES, TRIGGERS
from tests.support import running

SERIES = [
    "--driver sim --gpus 4",
    "--driver sim --gpus 2",
    "--driver sim --gpus 8",
    "--driver sim-fixed --gpus 4",
    "--driver sim --gpus 4 --mitigation barrier",
]
TABLE = [f"--driver sim --gpus 4 --mitigation all --trigger {trigger}" for trigger in TRIGGERS]
SPIN = "import signal; signal.alarm(3600)\nwhile True: pass"


def is_right(trial, driver):
    if driver == "sim-fixed" or trial["trigger"] in CURES[trial["mitigation"]]:
        return trial["outcome"] == "clean"
    if trial["outcome"] != "hang" or not trial["released_by_abort"]:
        return False
    report, leader = trial["report"], min(2, trial["ranks"] - 1)
    rank = {thread["id"]: thread["rank"] for thread in report["threads"]}
    edges = {
        (rank[wait["waiter"]], *map(rank.get, wait["holders"]), wait["evidence"])
        for wait in report["waits"]
        if wait["kind"] == "rwlock"
    }
    expected = {(peer, leader, "observed") for peer in range(trial["ranks"]) if peer != leader}
    return edges == expected and report["findings"][0]["ranks"] == [leader]


def series(python, options, trials):
    command = [python, "-m", "repro.tp_hang"]
    command += [*options.split(), "--trials", str(trials), "--json"]
    # From the root folder, so that it is the installed code that runs.
    run = json.loads(subprocess.run(command, stdout=subprocess.PIPE, cwd="/").stdout)
    record = {
        "options": options,
        "trials": len(run["trials"]),
        "outcomes": Counter(trial["outcome"] for trial in run["trials"]),
        "right": sum(is_right(trial, run["driver"]["name"]) for trial in run["trials"]),
        "load_average": round(os.getloadavg()[0], 1),
    }
    print(json.dumps(record), flush=True)
    return record


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.reliability", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--busy", action="store_true", help="with a busy loop for each core")
    parser.add_argument("--python", default=sys.executable, help="the installation to run")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    work = [(options, args.trials) for options in SERIES] + [(options, 2) for options in TABLE]
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(cores) as pool:
        for _ in range(cores * args.busy):
            stack.enter_context(running(sys.executable, "-c", SPIN, ready=None))
        records = list(pool.map(lambda job: series(args.python, *job), work))
    result = {"simulated": True, "cores": cores, "busy": args.busy, "series": records}
    args.out.write_text(json.dumps(result, indent=1) + "\n")
    return any(record["right"] != record["trials"] for record in records)


if __name__ == "__main__":
    sys.exit(main())
