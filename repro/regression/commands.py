"""What each subcommand does. Each imports its own heavy parts."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from hangdog.errors import HangdogError
from hangdog.files import write_atomically, write_stdout
from repro.regression import stored
from repro.regression.folder import RunFolder, lock, refuse_foreign
from repro.regression.resume import check_host, choose_run, new_manifest
from repro.regression.run_text import fleet_text, run_text
from repro.regression.runner import Runner, remaining
from repro.regression.settings import DURATION, from_options, read_value
from repro.regression.tally import open_run
from repro.regression.words import lines, moment
from repro.stored import to_json

_Item = TypeVar("_Item")


def run(args: argparse.Namespace) -> int:
    settings = from_options(args)
    with RunFolder(args.out) as folder:
        host = check_host(settings, folder)
        new = new_manifest(settings, host, args.node)
        manifest, set_aside = choose_run(folder, new, again=args.again)
        trials = remaining(manifest, stored.read_records(folder.path, manifest))
        total = manifest.trials * len(manifest.cells)
        if trials or manifest.ended is None:
            verb = "Starting" if manifest is new else "Resuming"
            plan = f"{verb} run {manifest.id}: {len(trials)} of {total} trials to go."
            _say(*manifest.notes, manifest.title, set_aside, plan)
            records = Runner(settings, host, folder, manifest).run(trials)
            for _ in _progress(records, "Trials", total - len(trials), total):
                pass
        else:
            _say(
                f"Nothing was run: run {manifest.id} ended less than an hour ago, at "
                f"{moment(manifest.ended)}. Add --again for a new one."
            )
        result = open_run(folder.path)
    _write("\n" + run_text(result))
    return result.exit_code


def fleet(args: argparse.Namespace) -> int:
    from repro.regression.fleet import Jobs, node_names

    settings = from_options(args)
    start_timeout = read_value("--start-timeout", args.start_timeout, DURATION)
    names = node_names(args.nodes)
    if not stored.read_fleet(args.out):
        refuse_foreign(args.out, stored.NODES, stored.MANIFEST)
    with open(lock(args.out)), Jobs(args.out, names) as jobs:
        jobs.submit(settings, args.again, args.sbatch)
        for node in _progress(jobs.wait(start_timeout), "Nodes", 0, len(names)):
            _say(f"{node.name}: {node.state}")
    _write("\n" + fleet_text(jobs.fleet, jobs.runs))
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
    except HangdogError as error:
        # CI must not be left with last night's JUnit file, nor a script with no JSON.
        unreadable = error
        result = comparison.Comparison(simulated=False, baseline=[], candidate=[])
        result.problems.append(error.cause)
    try:
        if args.json or not unreadable:
            _write(to_json(result).decode() if args.json else to_text(result))
    finally:
        if args.junit:
            _save(args.junit, to_junit(result))
    if unreadable:
        raise unreadable
    return result.exit_code


def report(args: argparse.Namespace) -> int:
    _need_scipy()
    from repro.regression.history import read_history
    from repro.regression.page import to_html

    history = read_history(args.folders)
    _save(args.html, to_html(history).encode())
    for problem in history.unreadable:
        print(lines([f"nightly: left out: {problem}"]), file=sys.stderr)
    simulated = " (SIMULATED)" * any(each.manifest.simulated for each in history.runs)
    _say(f"Wrote {args.html}. Runs: {len(history.runs)}{simulated}.")
    return 2 if history.unreadable else 0


def _need_scipy() -> None:
    from importlib.util import find_spec

    if not find_spec("scipy"):
        raise HangdogError("SciPy is not installed", "Install hangdog with the extra `nightly`.")


def _save(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(os.path.realpath(path), data)


def _say(*texts: str) -> None:
    _write(lines(filter(None, texts)) + "\n")


def _write(text: str) -> None:
    write_stdout(text.encode())


def _progress(items: Iterable[_Item], title: str, done: int, total: int) -> Iterator[_Item]:
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # No thread of its own: drawing must not compete with a trial.
    with Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        speed_estimate_period=3600,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        task = progress.add_task(title, total=total, completed=done)
        progress.refresh()
        for item in items:
            progress.update(task, advance=1, refresh=True)
            yield item
