"""A history as one page that needs no script and no other file."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from markupsafe import Markup, escape

from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.render import html
from hangdog.render.stored import from_json
from repro.regression import words
from repro.regression.comparison_text import rate_text
from repro.regression.history import History, Version
from repro.regression.model import Cell
from repro.regression.run_text import TROUBLES
from repro.regression.stored import HANGS
from repro.regression.tally import Run, Tally, pooled
from repro.regression.verdicts import Rate
from repro.trial import SIMULATED_NOTE

MOST_EMBEDDED = 100  # reports in one page; the rarest of any more are only listed


class Cost(NamedTuple):
    cell: Cell
    startup: float
    iteration: float
    extra_startup: float  # over the reference's
    extra_iteration: float
    reference: str


class Hang(NamedTuple):
    anchor: str
    signature: str
    trials: int
    cells: list[str]
    versions: list[str]
    report: Report | None
    page: Markup | None  # escaped, for an iframe's srcdoc


class Part:
    """The real runs, or the simulated ones."""

    def __init__(self, name: str, versions: list[Version]) -> None:
        self.name, self.versions, self.newest = name, versions, versions[-1]
        self.cells = {n: t.cell for version in versions[::-1] for n, t in version.tallies.items()}
        self.first_change = next((version for version in versions if version.changes), None)

    def matrices(self) -> dict[str, dict[tuple[str, str], Tally]]:
        """The newest version's triggers and mitigations, for each schedule and rank count."""
        matrices: dict[str, dict[tuple[str, str], Tally]] = {}
        for tally in self.newest.tallies.values():
            if (cell := tally.cell).trigger:
                title = f"{cell.schedule}, {cell.ranks} ranks" + " on one GPU" * (cell.gpus == 1)
                matrices.setdefault(title, {})[cell.trigger, cell.mitigation] = tally
        return matrices

    def scale(self, name: str) -> float:
        """The top of a cell's chart, so that rare hangs and their intervals can be seen."""
        rates = (Rate.of(version.tallies.get(name)) for version in self.versions)
        highest = max((rate.interval[1] for rate in rates if rate), default=1)
        return next(top for top in (0.002, 0.01, 0.05, 0.2, 0.5, 1) if top >= highest)

    def costs(self) -> Iterator[Cost]:
        """Against no mitigation or, where that always hangs, the cure with the fastest start."""
        groups: dict[object, list[tuple[Cell, float, float]]] = {}
        for tally in self.newest.tallies.values():
            if tally.startups and tally.iterations:
                cell = tally.cell
                group = groups.setdefault((cell.trigger, cell.schedule, cell.ranks, cell.gpus), [])
                group.append((cell, median(tally.startups), median(tally.iterations)))
        for group in groups.values():
            base = min(group, key=lambda row: (row[0].mitigation != "none", row[1]))
            for cell, start, step in group:
                yield Cost(cell, start, step, start - base[1], step - base[2], base[0].mitigation)

    def nodes(self) -> Iterator[tuple[str, Version, list[Run], dict[str, Tally]]]:
        groups: dict[tuple[str, Version], list[Run]] = {}
        for version in self.versions:
            for run in version.runs:
                if run.manifest.node:
                    groups.setdefault((run.manifest.node, version), []).append(run)
        for node, version in sorted(groups, key=lambda pair: pair[0]):
            yield node, version, groups[node, version], pooled(groups[node, version])

    def anchor(self, signature: str) -> str:
        return f"{self.name}-{signature}"

    def hangs(self) -> Iterator[Hang]:
        seen: dict[str, list[tuple[Version, Run, Tally]]] = {}
        for version in self.versions:
            for run in version.runs:
                for tally in run.tallies.values():
                    for signature in tally.signatures:
                        seen.setdefault(signature, []).append((version, run, tally))
        counts = {s: sum(tally.signatures[s] for _, _, tally in seen[s]) for s in seen}
        for rank, signature in enumerate(sorted(seen, key=lambda s: -counts[s])):
            versions, runs, tallies = zip(*seen[signature], strict=True)
            report = _newest_report(signature, runs)
            embed = report if rank < MOST_EMBEDDED else None
            yield Hang(
                self.anchor(signature),
                signature,
                counts[signature],
                list(dict.fromkeys(tally.cell.name for tally in tallies)),
                list(dict.fromkeys(version.label for version in versions)),
                report,
                escape(html.to_html(embed)) if embed else None,
            )


def _newest_report(signature: str, runs: Iterable[Run]) -> Report | None:
    for run in reversed(list(runs)):
        try:
            return from_json((run.folder / HANGS / signature / "report.json").read_bytes())
        except (OSError, HangdogError):
            continue  # an older run may still have it
    return None


def to_html(history: History) -> str:
    kinds = {name: history.versions(simulated=name != "real") for name in ("real", "simulated")}
    return (
        html.templates("repro.regression")
        .get_template("nightly.html")
        .render(
            style=Markup(html.templates("hangdog.render").get_template("style.css").render()),
            history=history,
            parts=[Part(name, versions) for name, versions in kinds.items() if versions],
            simulated_note=SIMULATED_NOTE,
            troubles=TROUBLES,
            rate_of=Rate.of,
            rate_text=rate_text,
            words=words,
        )
    )
