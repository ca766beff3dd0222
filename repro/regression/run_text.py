"""Runs and fleets as text."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from repro.regression.model import Fleet, Record
from repro.regression.tally import Run, Tally, pooled
from repro.regression.words import duration, lines, moment, paragraphs, table
from repro.trial import SIMULATED_NOTE

TROUBLES = ("wrong-result", "error", "inconclusive")


def run_text(run: Run) -> str:
    manifest = run.manifest
    state = run.shortfall or "is complete"
    return paragraphs(
        _cells(run.tallies),
        lines(f"Hang report: {path}" for path in run.reports(run.tallies)),
        lines(
            [f"The run of {moment(manifest.started)} {state}."]
            + [SIMULATED_NOTE] * manifest.simulated
        ),
    )


def trial_text(record: Record) -> list[str]:
    """Its outcome, and under that the rest of its detail, such as a command's last output."""
    reason, *rest = record.detail.split("\n")
    head = f"{record.cell}, trial {record.number}: {record.outcome}"
    return [head + f" ({reason})" * bool(reason), *(f"    {line}" for line in rest)]


def fleet_text(fleet: Fleet, runs: Mapping[str, Run]) -> str:
    """By node, then merged by driver version."""
    versions: dict[object, dict[str, Run]] = {}
    for name, run in sorted(runs.items()):
        versions.setdefault(run.manifest.software, {})[name] = run
    rows = [(node.name, node.state, *_totals(runs.get(node.name))) for node in fleet.nodes]
    return paragraphs(
        table(("Node", "State", "Hangs", "Driver"), rows),
        lines(f"{node.name}: {node.detail}" for node in fleet.nodes if node.detail),
        *(part for group in versions.values() for part in _version(group)),
        SIMULATED_NOTE * any(run.manifest.simulated for run in runs.values()),
    )


def _version(runs: Mapping[str, Run]) -> Iterator[str]:
    yield lines([f"{next(iter(runs.values())).manifest.title}, on {', '.join(runs)}"])
    yield _cells(pooled(runs.values()))


def _totals(run: Run | None) -> tuple[str, str]:
    if run is None:
        return "-", "-"
    tallies = run.tallies.values()
    return f"{sum(t.hangs for t in tallies)}/{sum(t.answers for t in tallies)}", run.manifest.title


def _cells(tallies: Mapping[str, Tally]) -> str:
    rows = [
        (name, f"{t.hangs}/{t.answers}", _typical(t.startups), _typical(t.iterations))
        for name, t in tallies.items()
    ]
    troubles = [
        f"{name}: {tally.account(outcome)}"
        for name, tally in tallies.items()
        for outcome in TROUBLES
        if tally.outcomes[outcome]
    ]
    return paragraphs(table(("Cell", "Hangs", "Start-up", "Iteration"), rows), lines(troubles))[:-1]


def _typical(seconds: Sequence[float]) -> str:
    return duration(median(seconds)) if seconds else "-"
