"""The nightly runner's own costs. bench_harness has the supervisor's."""

import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from tests.benchmarks.measure import Row, peak_megabytes, side_by_side, wall_seconds
from tests.regression.support import CELLS, made_up_run, records, store

NIGHTS = 365
TRIALS = 20


def made_up_year(folder):
    """A full-size run for each night, with a new driver every month."""
    for night in range(NIGHTS):
        month = night // 31
        hangs = {name: 17 * (month > 7 and not c.expected_clean) for name, c in CELLS.items()}
        store(folder / str(night), made_up_run(hangs, version=f"{535 + 5 * month}.1", night=night))


def added_to_each_trial(nightly, out, *options):
    """The median time from one trial's end to the next's, and the part that the trial took."""
    wall_seconds([*nightly, "run", "--out", out, "--trials", TRIALS, *options])
    trials = records(out)
    cycle = [after["at"] - before["at"] for before, after in pairwise(trials)]
    between = [seconds - trial["total"] for seconds, trial in zip(cycle, trials[1:], strict=True)]
    return statistics.median(cycle), statistics.median(between)


def run(bin):
    nightly = [bin / "python", "-m", "repro.nightly"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cell = ("--driver", "sim-fixed", "--trigger", "lazy-load")
        _, storing = added_to_each_trial(nightly, folder / "harness", *cell)
        command, _ = added_to_each_trial(nightly, folder / "command", "--command", "true")
        made_up_year(year := folder / "year")
        page = folder / "page.html"
        night = side_by_side(
            {
                "compare": [*nightly, "compare", year / "0", year / "364"],
                "report": [*nightly, "report", year / "364", "--html", page],
                "scipy": [bin / "python", "-c", "import scipy.stats"],
            },
            runs=3,
        )
        whole = [*nightly, "report", year, "--html", page]
        seconds, megabytes = wall_seconds(whole), peak_megabytes(whole)
        size = page.stat().st_size / 1e6
    return [
        Row("Storing a trial, fsync included", f"{storing * 1e3:.1f} ms"),
        Row("A whole trial of `--command true`", f"{command:.2f} s", "under 0.3 s", command < 0.3),
        Row("`compare`, two nights of 2,720 trials", f"{night['compare']:.2f} s"),
        Row("`report`, one night", f"{night['report']:.2f} s"),
        Row("Importing scipy.stats, which is part of both", f"{night['scipy']:.2f} s"),
        Row(
            f"`report`, {NIGHTS} nights and 12 drivers",
            f"{seconds:.1f} s, {megabytes:.0f} MB; a page of {size:.2f} MB",
        ),
    ]
