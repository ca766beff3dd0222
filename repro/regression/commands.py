"""What each subcommand does. Each imports its own heavy parts."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from hangdog.errors import HangdogError
from repro.regression import stored
from repro.regression.folder import RunFolder, lock, refuse_foreign
from repro.regression.model import Record
from repro.regression.output import progress, save, say, write
from repro.regression.resume import choose_run, plan_run
from repro.regression.run_text import fleet_text, run_text, trial_text
from repro.regression.runner import Runner, remaining
from repro.regression.settings import DURATION, from_options, read_value
from repro.regression.tally import open_run
from repro.regression.words import cause_of, lines, moment
from repro.stored import to_json

_NO_PROBE = "A trial ends when the command exits. A server that stays up needs --probe."
_RESUME = "The finished trials are kept, and the same command resumes the run."


def run(args: argparse.Namespace) -> int:
    settings = from_options(args)
    with RunFolder(args.out) as folder:
        host, new = plan_run(settings, folder, args.node)
        manifest, set_aside = choose_run(folder, new, again=args.again)
        trials = remaining(manifest, stored.read_records(folder.path, manifest))
        total = manifest.trials * len(manifest.cells)
        if trials or manifest.ended is None:
            verb = "Starting" if manifest is new else "Resuming"
            plan = f"{verb} run {manifest.id}: {len(trials)} of {total} trials to go."
            hint = _NO_PROBE * bool(settings.command and not settings.probe)
            say(*manifest.notes, f"Machine: {manifest.title}", set_aside, plan, hint)
            records = Runner(settings, host, folder, manifest).run(trials)
            _follow(progress(records, "Trials", total - len(trials), total), folder.path)
        else:
            say(
                f"Nothing was run: run {manifest.id} ended less than an hour ago, at "
                f"{moment(manifest.ended)}. Add --again for a new one."
            )
        result = open_run(folder.path)
    write("\n" + run_text(result))
    return result.exit_code


def _follow(records: Iterable[Record], folder: Path) -> None:
    """Tells each cell's first hang and first trouble at once, and not a night later."""
    told = set()
    try:
        for record in records:
            kind = record.cell, record.outcome
            if (record.outcome != "clean" or record.detail) and kind not in told:
                told.add(kind)
                say(*trial_text(record))
    except KeyboardInterrupt:
        print(f"nightly: interrupted. {_RESUME}", file=sys.stderr)
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HangdogError(f"the run in {folder} cannot go on: {error}", _RESUME) from None


def fleet(args: argparse.Namespace) -> int:
    from repro.regression.fleet import Jobs, node_names

    settings = from_options(args)
    start_timeout = read_value("--start-timeout", args.start_timeout, DURATION)
    names = node_names(args.nodes)
    if not stored.read_fleet(args.out):
        refuse_foreign(args.out, stored.NODES, stored.MANIFEST)
    with open(lock(args.out)), Jobs(args.out, names) as jobs:
        jobs.submit(settings, args.again, args.sbatch)
        for node in progress(jobs.wait(start_timeout), "Nodes", 0, len(names)):
            say(f"{node.name}: {node.state}")
    write("\n" + fleet_text(jobs.fleet, jobs.runs))
    if any(result.exit_code == 1 for result in jobs.runs.values()):
        return 1
    return 0 if all(node.state == "finished" for node in jobs.fleet.nodes) else 2


def compare(args: argparse.Namespace) -> int:
    _need_scipy()
    from repro.regression import comparison
    from repro.regression.comparison_text import to_junit, to_text

    unreadable = None
    try:
        result = comparison.compare(*map(comparison.open_side, (args.baseline, args.candidate)))
    except (HangdogError, OSError) as error:
        # CI must not be left with last night's JUnit file, nor a script with no JSON.
        unreadable = error
        result = comparison.Comparison(simulated=False, baseline=[], candidate=[])
        result.problems.append(cause_of(error))
    try:
        if args.json or not unreadable:
            write(to_json(result).decode() if args.json else to_text(result))
    finally:
        if args.junit:
            save(args.junit, to_junit(result))
    if unreadable:
        raise unreadable
    return result.exit_code


def report(args: argparse.Namespace) -> int:
    _need_scipy()
    from repro.regression.history import read_history
    from repro.regression.page import to_html

    history = read_history(args.folders)
    save(args.html, to_html(history).encode())
    for problem in history.unreadable:
        print(lines([f"nightly: left out: {problem}"]), file=sys.stderr)
    simulated = " (SIMULATED)" * any(each.manifest.simulated for each in history.runs)
    say(f"Wrote {args.html}. Runs: {len(history.runs)}{simulated}.")
    return 2 if history.unreadable else 0


def _need_scipy() -> None:
    from importlib.util import find_spec

    if not find_spec("scipy"):
        raise HangdogError(
            "SciPy is not installed", "In hangdog's folder: pip install '.[nightly]'"
        )
