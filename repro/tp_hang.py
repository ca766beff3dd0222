"""Reproduce the tensor-parallel first-iteration hang, and name the lock's holder."""

import argparse
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

from hangdog.cli import guarded
from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_stdout
from repro import summary
from repro.drivers import DRIVERS, choose_driver
from repro.scenario import MITIGATIONS, SCHEDULES, TRIGGERS, Scenario, Shape
from repro.series import Series
from repro.stored import save, to_json
from repro.trial import TIMEOUT_SECONDS, Trial

_MOST_TRIALS = 10_000
_SIZES = {
    "tokens": "rows of the input",
    "hidden": "the model's width",
    "heads": "attention heads on each rank",
    "head_size": "the width of a head",
    "ffn": "the MLP's width on each rank",
    "layers": "blocks in an iteration",
    "iterations": "iterations in a trial",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m repro.tp_hang", description=__doc__)
    add = parser.add_argument
    add("--gpus", type=int, metavar="N", help="one for each rank, or 1 for all (default: 4)")
    add("--ranks", type=int, metavar="N", help="default: one for each GPU, or 4 on one GPU")
    add("--driver", choices=("auto", *DRIVERS), default="auto", help="auto simulates only "
        "on a machine with no NVIDIA hardware")  # fmt: skip
    add("--schedule", choices=SCHEDULES, default="forced", help="natural forces nothing")
    add("--trigger", choices=(*TRIGGERS, "all"), default="lazy-load")
    add("--mitigation", choices=(*MITIGATIONS, "all"), default="none")
    add("--trials", type=int, default=1, metavar="N", help="for each trigger and mitigation")
    add("--expect", choices=("hang", "clean"), help="exit with 1 on the other outcome")
    add("--timeout", type=float, default=TIMEOUT_SECONDS, metavar="SECONDS", help="give up on a "
        "trial after this long without progress (default: %(default)g)")  # fmt: skip
    add("--out", type=Path, metavar="DIR", help="save the run and each hang's report here")
    add("--json", action="store_true", help="print the run as JSON")
    sizes = parser.add_argument_group("the model")
    for name, meaning in _SIZES.items():
        flag, default = f"--{name.replace('_', '-')}", getattr(Shape(), name)
        sizes.add_argument(
            flag, type=int, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    return parser


def _scenarios(args: argparse.Namespace) -> list[Scenario]:
    """One for each trial."""
    if not 1 <= args.trials <= _MOST_TRIALS:
        raise HangdogError(f"--trials is {args.trials}", f"Use a number from 1 to {_MOST_TRIALS}.")
    if not args.timeout > 0:
        raise HangdogError(f"--timeout is {args.timeout:g}", "Use a positive number of seconds.")
    ranks = args.ranks if args.ranks is not None else 4 if args.gpus in (None, 1) else args.gpus
    gpus = min(ranks, ranks if args.gpus is None else args.gpus)
    shape = Shape(**{name: getattr(args, name) for name in _SIZES})
    return [
        Scenario(
            gpus=gpus, ranks=ranks, schedule=args.schedule, trigger=t, mitigation=m, shape=shape
        )
        for t in (TRIGGERS if args.trigger == "all" else [args.trigger])
        for m in (MITIGATIONS if args.mitigation == "all" else [args.mitigation])
        for _ in range(args.trials)
    ]


def _with_progress(trials: Iterable[Trial], total: int) -> Iterable[Trial]:
    if total == 1 or not sys.stderr.isatty():
        return trials
    from rich.console import Console
    from rich.progress import track

    return track(trials, "Trials", total, console=Console(stderr=True), transient=True)


def run(args: argparse.Namespace) -> int:
    scenarios = _scenarios(args)
    driver = choose_driver(args.driver)
    if args.out:
        private_folder(args.out)
    series = Series.of(scenarios[0], driver)
    print(summary.opening(series), end="", file=sys.stderr if args.json else None, flush=True)
    try:
        for _ in _with_progress(series.run(scenarios, driver, args.timeout), len(scenarios)):
            pass
    finally:
        # An interrupted run keeps the trials that it finished.
        if series.trials and series.driver:
            _deliver(series, args)
    return series.exit_code(args.expect)


def _deliver(series: Series, args: argparse.Namespace) -> None:
    try:
        write_stdout(to_json(series) if args.json else summary.results(series).encode())
    finally:
        if args.out:
            save(series, args.out)


def main() -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that we clean up
    return guarded("tp_hang", lambda: run(_parser().parse_args()))


if __name__ == "__main__":
    sys.exit(main())
