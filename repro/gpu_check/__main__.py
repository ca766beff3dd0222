"""Measure, unattended, what this machine's driver does in and around the hang."""

import argparse
import fnmatch
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from hangdog.cli import guarded
from hangdog.errors import HangdogError
from hangdog.render.plain import printable
from repro.drivers import DRIVERS
from repro.gpu_check.measurements import Evidence, GpuLost, Measurement, measurements
from repro.gpu_check.record import Record, Status, check_destination
from repro.trial import describe_machine

# A minute short of eight, and a little more: ending the last worker can take that long.
BUDGET_SECONDS = 400
_GPUS = 4  # as in the reported hang


class OutOfTime(BaseException):
    """Not an Exception, so that nothing on the way takes it for a failure of its own."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m repro.gpu_check", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="make a folder of results here")
    add("--driver", choices=DRIVERS, default="real", help="simulate only to test this command")
    add("--gpus", type=int, choices=range(1, 9), metavar="N", help="default: all, up to 4")
    add("--only", action="append", metavar="GLOB", help="run only the checks with such a name")
    add("--budget", type=int, default=BUDGET_SECONDS, metavar="SECONDS", help="then skip the rest")
    return parser


def _out_of_time(*_: object) -> None:
    raise OutOfTime


def _attempt(measurement: Measurement, evidence: Evidence, seconds: float) -> Status:
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            measurement(evidence)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except OutOfTime:
        evidence.values["reason"] = "out of time"
        return "skipped"
    except Exception as error:
        evidence.values["reason"] = str(error) or repr(error)
        if isinstance(error, GpuLost):
            evidence.values["gpu_lost"] = True
        return "failed"
    return "measured"


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.budget <= 86400:
        raise HangdogError(f"--budget is {args.budget}", "Use a number from 1 to 86400.")
    deadline = time.monotonic() + args.budget
    check_destination(args.out, args.driver)
    least = args.gpus or (1 if args.driver == "real" else _GPUS)
    machine = describe_machine(args.driver, least)
    gpus = args.gpus or min(len(machine.gpus), _GPUS)
    chosen = {
        name: measurement
        for name, measurement in measurements(args.driver, gpus).items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in args.only or ["*"])
    }
    if not chosen:
        raise HangdogError("no check has such a name", "Try --only 'trial/*' or 'behind-kernel/*'.")
    record, lost = Record(args.out, machine), False
    print(*record.notes, machine.title, sep="\n", flush=True)
    signal.signal(signal.SIGALRM, _out_of_time)
    for name, measurement in chosen.items():
        if (left := deadline - time.monotonic()) <= 0 or lost:
            evidence = Evidence({"reason": "the GPU was lost" if lost else "out of time"})
            entry = record.add(name, "skipped", evidence)
        else:
            evidence = Evidence()
            entry = record.add(name, _attempt(measurement, evidence, left), evidence)
            lost = "gpu_lost" in evidence.values
        print(f"{name}: {entry.status}: {printable(entry.describe())}", flush=True)
    counts = Counter(entry.status for entry in record.entries)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"{tally}; see {printable(str(record.folder))}", *record.notes, sep="\n")
    return 2 if lost or not counts["measured"] else 0


if __name__ == "__main__":
    sys.exit(guarded("gpu_check", lambda: run(_parser().parse_args())))
