"""Watches every kind of healthy work with the default limits, and records any false alarm."""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.bench_sidecar import usage
from tests.integration.healthy_servers import SCENARIOS
from tests.sidecar.support import HANG_STATES, watching

# Nearly twice --fail-after, and within the two minutes for which the test programs live.
SECONDS = 100
LIGHT_AT_ONCE = 3


def soak(name, seconds):
    scenario = SCENARIOS[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        scenario.stage(Path(folder), seconds) as arguments,
        watching(Path(folder, "out"), *arguments) as dog,
    ):
        dog.logged("watching")
        began, codes, states = time.monotonic(), [], set()
        while time.monotonic() - began < seconds:
            codes.append(dog.code())
            states.add(dog.health()["state"])
            time.sleep(1)
        record = {
            "scenario": name,
            "on": scenario.on,
            "seconds": round(time.monotonic() - began),
            "answers_503": codes.count(503),
            "hang_verdicts": sum(line["state"] in HANG_STATES for line in dog.all("incident")),
            "own_errors": len(dog.all("error")),
            "states": sorted(states),
            "captures": int(dog.metric("captures_total")),
            "megabytes": round(usage(dog.pid)[1]),
        }
    print(json.dumps(record), flush=True)
    return record


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.soak", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--seconds", type=int, default=SECONDS, help=f"each (at most {SECONDS})")
    args = parser.parse_args()
    if not set(args.names) <= set(SCENARIOS) or not 0 < args.seconds <= SECONDS:
        parser.error("no such scenario, or --seconds is out of range")
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as heavy, ThreadPoolExecutor(LIGHT_AT_ONCE) as light:
        runs = [
            (heavy if SCENARIOS[name].is_heavy else light).submit(soak, name, args.seconds)
            for name in args.names or SCENARIOS
        ]
    records = [run.result() for run in runs]
    totals = ("seconds", "answers_503", "hang_verdicts", "own_errors")
    result = {
        "date": time.strftime("%Y-%m-%d"),
        "machine": f"{cores} cores, {platform.machine()}, no GPU",
        "limits": "defaults",
        **{name: sum(record[name] for record in records) for name in totals},
        "scenarios": records,
    }
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.write_text(json.dumps(result, indent=1) + "\n")
    return int(any(result[name] for name in totals[1:]))


if __name__ == "__main__":
    sys.exit(main())
