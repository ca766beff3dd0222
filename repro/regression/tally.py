"""A run boiled down to what the statistics need."""

from array import array
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, field

from repro.regression import stored
from repro.regression.model import Cell, Manifest, Record


class Tally(Struct):
    """The trials of one cell."""

    cell: Cell
    outcomes: Counter[str] = field(default_factory=Counter)
    signatures: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = {}  # by outcome, the first trial's
    # Of clean trials. Arrays, since a year of nights has a million.
    startups: "array[float]" = field(default_factory=lambda: array("f"))
    iterations: "array[float]" = field(default_factory=lambda: array("f"))

    @classmethod
    def of(cls, cell: Cell, records: list[Record]) -> "Tally":
        clean = [record for record in records if record.outcome == "clean"]
        return cls(
            cell,
            Counter([record.outcome for record in records]),
            Counter([record.signature for record in records if record.signature]),
            {record.outcome: record.detail for record in reversed(records) if record.detail},
            array("f", [record.startup for record in clean if record.startup]),
            array("f", [record.iteration for record in clean if record.iteration]),
        )

    @property
    def hangs(self) -> int:
        return self.outcomes["hang"]

    @property
    def answers(self) -> int:
        """The trials that say whether it hangs."""
        return self.hangs + self.outcomes["clean"] + self.outcomes["wrong-result"]

    def account(self, outcome: str) -> str:
        """Such as "2 of 170 trials: error (the worker died)", or nothing if none had it."""
        if not (count := self.outcomes[outcome]):
            return ""
        reason = self.reasons.get(outcome, "").partition("\n")[0]
        why = f" ({reason})" if reason else ""
        return f"{count} of {self.outcomes.total()} trials: {outcome}{why}"


class Run(Struct):
    folder: Path
    manifest: Manifest
    tallies: dict[str, Tally]  # by the cell's name

    @property
    def done(self) -> int:
        return sum(tally.outcomes.total() for tally in self.tallies.values())

    @property
    def shortfall(self) -> str:
        """Why it has fewer trials than were asked for; empty if it has them all."""
        manifest = self.manifest
        progress = f"after {self.done} of {manifest.trials * len(manifest.cells)} trials"
        if manifest.ending == "error":
            return f"ended in an error {progress}: " + manifest.error.partition("\n")[0]
        if all(tally.outcomes.total() >= manifest.trials for tally in self.tallies.values()):
            return ""
        return (
            f"{'spent its budget' if manifest.ending == 'budget' else 'is unfinished'} {progress}"
        )

    def reports(self, cells: Iterable[str]) -> list[str]:
        """The path of the watchdog's report for each distinct hang of those cells."""
        signatures = dict.fromkeys(s for name in cells for s in self.tallies[name].signatures)
        return [str(self.folder / stored.HANGS / name / "report.txt") for name in signatures]

    @property
    def broke_off(self) -> bool:
        return bool(self.shortfall) and self.manifest.ending != "budget"

    @property
    def exit_code(self) -> int:
        """As `repro.tp_hang`'s: a hang is an answer, and only `compare` judges it."""
        tallies = self.tallies.values()
        if any(tally.outcomes["wrong-result"] for tally in tallies):
            return 1
        answered = all(0 < tally.answers == tally.outcomes.total() for tally in tallies)
        return 0 if answered and not self.broke_off else 2


def open_run(folder: Path) -> Run:
    manifest = stored.read_manifest(folder)
    records = stored.read_records(folder, manifest)
    return Run(folder, manifest, {c.name: Tally.of(c, records[c.name]) for c in manifest.cells})


def pooled(runs: Iterable[Run]) -> dict[str, Tally]:
    """The runs as one."""
    pool: dict[str, Tally] = {}
    for run in runs:
        for name, tally in run.tallies.items():
            total = pool.setdefault(name, Tally(tally.cell))
            total.outcomes.update(tally.outcomes)
            total.signatures.update(tally.signatures)
            total.reasons = tally.reasons | total.reasons
            total.startups += tally.startups
            total.iterations += tally.iterations
    return pool
