"""A series of trials as text."""

import io
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from hangdog.model.ranges import fold_ranges
from hangdog.model.report import Finding
from hangdog.render.plain import printable
from repro.scenario import MITIGATIONS, TRIGGERS
from repro.series import Series
from repro.trial import SIMULATED_NOTE, Trial


def opening(series: Series) -> str:
    return "".join(f"{note}\n" for note in series.notes) + "\n" * bool(series.notes)


def results(series: Series, all_threads: bool = False) -> str:
    """All that follows the opening."""
    cells = [list(cell) for _, cell in groupby(series.trials, lambda t: (t.trigger, t.mitigation))]
    first = series.trials[0]
    on = "one GPU" if first.gpus == 1 else f"{first.gpus} GPUs"
    heading = [series.driver.title] if series.driver else []
    heading.append(f"{first.ranks} ranks on {on}, {first.schedule} schedule")
    simulated = SIMULATED_NOTE in series.notes
    parts = [
        "\n".join(heading),
        *(_one_cell(series, all_threads) if len(cells) == 1 else [_table(cells, simulated)]),
        "\n".join(_troubles(series.trials)),
        SIMULATED_NOTE * simulated,
    ]
    return "\n\n".join(part.rstrip() for part in parts if part) + "\n"


def tally(trials: Iterable[Trial]) -> str:
    counts = Counter(trial.outcome for trial in trials)
    if counts.total() == 1:
        return next(iter(counts))
    return ", ".join(f"{outcome} {n}/{counts.total()}" for outcome, n in counts.most_common())


def _one_cell(series: Series, all_threads: bool) -> Iterator[str]:
    trials, first = series.trials, series.trials[0]
    yield (
        f"Trigger     {first.trigger}: {TRIGGERS[first.trigger]}\n"
        f"Mitigation  {first.mitigation}: {MITIGATIONS[first.mitigation]}"
    )
    if report := next((trial.report for trial in trials if trial.report), None):
        from hangdog.render.text import to_text

        unsaid = [note for note in report.notes if note not in series.notes]
        yield to_text(replace(report, notes=unsaid), all_threads=all_threads)
    # The stacks have pushed the verdict off the screen, so it comes once more.
    again = [_verdict(report.findings[0])] if report else []
    yield "\n".join([f"Outcome: {tally(trials)}", *again, *_evidence(trials)])


def _verdict(finding: Finding) -> str:
    where = f", in rank {fold_ranges(finding.ranks)}" if finding.ranks else ""
    return printable(f"Likely cause{where}: {finding.summary}.")


def _evidence(trials: list[Trial]) -> Iterator[str]:
    if hangs := [trial for trial in trials if trial.outcome == "hang"]:
        freed = sum(bool(trial.released_by_abort) for trial in hangs)
        share = f" in {freed} of {len(hangs)} hangs" if len(hangs) > 1 else ""
        verb = "freed" if freed else "did not free"
        yield f"Aborting the collective {verb} every rank{share * bool(freed)}."
        yield "To see what cures it here, add --mitigation all."
    if clean := [trial for trial in trials if trial.outcome == "clean"]:
        yield f"Results match NumPy to {max(trial.numeric_error or 0 for trial in clean):.2g}."
        if any(trial.race == "behind" for trial in clean):
            yield "The trigger was issued behind the leader's pending collective."
        if any(trial.race == "prevented" for trial in clean):
            yield "The mitigation kept the leader from getting ahead."
        startup, iteration = _costs(clean)
        yield f"Start-up {startup}, iteration {iteration}."


def _table(cells: list[list[Trial]], simulated: bool) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    costs = (Column(name, justify="right") for name in ("Start-up", "Iteration"))
    cures = "Expected to cure" if simulated else "Cures"
    columns: list[str | Column] = ["Trigger", "Mitigation", cures, "Outcome", *costs]
    text, trigger = io.StringIO(), cells[0][0].trigger
    # A single trigger is said once, which leaves a table that fits 80 columns.
    if skipped := int(trigger == cells[-1][0].trigger):
        text.write(f"Trigger {trigger}: {TRIGGERS[trigger]}\n\n")
    table = Table(*columns[skipped:], box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cell in cells:
        row = cell[0].trigger, cell[0].mitigation, _cures(cell, cells), tally(cell), *_costs(cell)
        table.add_row(*row[skipped:])
    Console(file=text, width=120, color_system=None).print(table)
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines()) + (
        "\nTimes are medians, and leave out the first iteration.\n"
        "eager, preload and warmup add nothing to an iteration: compare the rest to them."
    )


def _cures(cell: list[Trial], cells: list[list[Trial]]) -> str:
    """A clean cell shows a cure only if the same trigger did hang without one."""
    outcomes = {trial.outcome for trial in cell}
    if cell[0].mitigation == "none" or outcomes == {"not-applicable"}:
        return "-"
    if outcomes != {"clean"}:
        return "no" if "hang" in outcomes else "not known"
    same = (trial for other in cells for trial in other if trial.trigger == cell[0].trigger)
    return "yes" if any(trial.outcome == "hang" for trial in same) else "no hang to cure"


def _costs(trials: list[Trial]) -> tuple[str, str]:
    startups = [trial.timings.startup for trial in trials if trial.timings.startup]
    iterations = [trial.timings.iteration for trial in trials if trial.timings.iteration]
    return (
        f"{statistics.median(startups):.3f} s" if startups else "-",
        f"{statistics.median(iterations) * 1e3:.2f} ms" if iterations else "-",
    )


def _troubles(trials: list[Trial]) -> Iterator[str]:
    """Why trials gave no plain answer, each reason once."""
    reasons = dict.fromkeys(f"{t.mitigation}: {t.outcome}: {t.detail}" for t in trials if t.detail)
    for reason in reasons:
        yield from map(printable, reason.split("\n"))
    if trials[-1].gpu_lost:
        yield "Stopped: the GPUs did not come back. `hangdog doctor` checks the machine."
