"""Track how often the hang reproduces, and learn when a driver brings it back."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from hangdog.cli import guarded
from hangdog.render.plain import printable
from repro.regression import commands, settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m repro.nightly", description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def subcommand(name: str, summary: str) -> argparse.ArgumentParser:
        child = subparsers.add_parser(name, help=summary, description=summary)
        child.set_defaults(action=getattr(commands, name))
        return child

    run = subcommand("run", "run a matrix of trials, or resume one")
    fleet = subcommand("fleet", "run on each of several Slurm nodes, and merge the results")
    for child in (run, fleet):
        child.add_argument("--out", type=Path, required=True, metavar="DIR")
        settings.add_options(child)
        child.add_argument("--again", action="store_true", help="set aside the run in DIR")
    run.add_argument("--node", type=printable, metavar="NAME", help="this machine, in reports")

    add = fleet.add_argument
    add("--nodes", action="append", required=True, metavar="LIST", help="such as gpu[01-04]")
    add("--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--qos=low")
    add("--start-timeout", default="2h", metavar="TIME", help="for a job to start (default: 2h)")

    add = subcommand("compare", "exit with 1 if the candidate is a regression").add_argument
    add("baseline", type=Path, metavar="BASELINE_DIR")
    add("candidate", type=Path, metavar="CANDIDATE_DIR")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--json", action="store_true", help="print JSON in place of the table")

    add = subcommand("report", "write one HTML page about many runs").add_argument
    add("folders", type=Path, nargs="+", metavar="DIR", help="runs, or folders that hold runs")
    add("--html", type=Path, required=True, metavar="FILE")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    return guarded("nightly", lambda: args.action(args))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that we clean up
    sys.exit(main())
