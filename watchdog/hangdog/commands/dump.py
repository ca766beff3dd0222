"""`hangdog dump`: who waits for whom in live processes."""

import argparse

from hangdog.collect import INTERVAL, SAMPLES, collect
from hangdog.commands.output import add_output_options, deliver

MAX_SAMPLES = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pids", nargs="+", type=_pid, metavar="PID", help="a process, taken with its descendants"
    )
    parser.add_argument(
        "--samples",
        type=_samples,
        default=SAMPLES,
        metavar="N",
        help=f"how many, {INTERVAL} s apart (default {SAMPLES}); one cannot tell slow from stuck",
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    samples = collect(args.pids, args.samples)
    from hangdog.diagnosis.engine import diagnose

    return deliver(diagnose(samples), args)


def _pid(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a process id; try `pgrep -f NAME`")
    return int(text)


def _samples(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_SAMPLES:
        raise argparse.ArgumentTypeError(f"must be from 1 to {MAX_SAMPLES}")
    return int(text)
