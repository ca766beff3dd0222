"""Reproduce the tensor-parallel first-iteration hang, and name the lock's holder."""

import argparse
import contextlib
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hangdog.cli import guarded
from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_stdout
from repro import summary
from repro.drivers import DRIVERS, choose_driver
from repro.scenario import (
    MITIGATIONS,
    MOST_RANKS,
    SCHEDULES,
    TRIGGERS,
    Scenario,
    Shape,
    default_ranks,
)
from repro.series import Series
from repro.stored import save, to_json
from repro.trial import TIMEOUT_SECONDS

_MOST_TRIALS = 10_000
_MOST_SECONDS = 86_400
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
    add("--trigger", choices=(*TRIGGERS, "all"), default="lazy-load", help="the leader's call "
        "behind its collective (default: %(default)s)")  # fmt: skip
    add("--mitigation", choices=(*MITIGATIONS, "all"), default="none", help="the cure to "
        "try; all prints a table (default: %(default)s)")  # fmt: skip
    add("--trials", type=int, default=1, metavar="N", help="for each trigger and mitigation")
    add("--expect", choices=("hang", "clean"), help="exit with 1 on the other outcome")
    add("--timeout", type=float, default=TIMEOUT_SECONDS, metavar="SECONDS", help="give up on a "
        "trial after this long without progress (default: %(default)g)")  # fmt: skip
    add("--out", type=Path, metavar="DIR", help="save the run and each hang's report here")
    add("--json", action="store_true", help="print the run as JSON")
    add("--all-threads", action="store_true", help="print the stacks of idle threads too")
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
    if not 0 < args.timeout <= _MOST_SECONDS:
        remedy = f"Use a positive number of seconds, up to {_MOST_SECONDS}."
        raise HangdogError(f"--timeout is {args.timeout:g}", remedy)
    ranks = args.ranks
    if ranks is None:
        ranks = default_ranks(1 if args.gpus is None else args.gpus)
    gpus = min(max(ranks, 1), MOST_RANKS if args.gpus is None else args.gpus)
    shape = Shape(**{name: getattr(args, name) for name in _SIZES})
    return [
        Scenario(
            gpus=gpus, ranks=ranks, schedule=args.schedule, trigger=t, mitigation=m, shape=shape
        )
        for t in (TRIGGERS if args.trigger == "all" else [args.trigger])
        for m in (MITIGATIONS if args.mitigation == "all" else [args.mitigation])
        for _ in range(args.trials)
    ]


@contextlib.contextmanager
def _progress(series: Series, total: int, driver: str) -> Iterator[Callable[[], None]]:
    """Gives what to call after each trial. Even one trial takes a while on a real driver."""
    if not sys.stderr.isatty() or (total == 1 and driver != "real"):
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    counts = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        "Trials", *counts, "{task.description}", console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.update(task, advance=1, description=summary.tally(series.trials))


def _prepare(folder: Path) -> None:
    """Before the trials, whose results would otherwise be lost."""
    try:
        private_folder(folder)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise HangdogError(f"cannot write to {folder}: {reason}", "Choose another --out.") from None


def run(args: argparse.Namespace) -> int:
    scenarios = _scenarios(args)
    driver = choose_driver(args.driver)
    if args.out:
        _prepare(args.out)
    series = Series.of(scenarios[0], driver)
    print(summary.opening(series), end="", file=sys.stderr if args.json else None, flush=True)
    try:
        with _progress(series, len(scenarios), driver) as advance:
            for _ in series.run(scenarios, driver, args.timeout):
                advance()
    finally:
        # An interrupted run keeps the trials that it finished.
        if series.trials and series.driver:
            _deliver(series, args)
    code = series.exit_code(args.expect)
    if code and args.expect:
        got = summary.tally(series.trials)
        print(f"tp_hang: expected {args.expect}, got {got}", file=sys.stderr)
    return code


def _deliver(series: Series, args: argparse.Namespace) -> None:
    try:
        write_stdout(
            to_json(series) if args.json else summary.results(series, args.all_threads).encode()
        )
    finally:
        if args.out:
            save(series, args.out)


def main() -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that we clean up
    return guarded("tp_hang", lambda: run(_parser().parse_args()))


if __name__ == "__main__":
    sys.exit(main())
