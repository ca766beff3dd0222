"""Compares two runs, two fleets node by node, or each node of a fleet with one run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import get_args

from msgspec import Struct

from hangdog.render.plain import printable
from repro.regression import stored
from repro.regression.model import FORMAT, Manifest, Node
from repro.regression.tally import Run, open_run
from repro.regression.verdicts import Judgement, Pair, Verdict, judge

_EXIT_CODES = {"regression": 1, "not-compared": 2}

# A node's run, or why there is none. A lone run is under the name None.
Side = Mapping[str | None, Run | str]


class Comparison(Struct, kw_only=True):
    format: int = FORMAT
    verdict: Verdict = "not-compared"
    simulated: bool
    baseline: list[Manifest]
    candidate: list[Manifest]
    cells: list[Judgement] = []
    problems: list[str] = []  # each of which rules out a pass
    warnings: list[str] = []
    covers: list[str] = []  # the scenarios that were compared; it says nothing of any other
    reports: list[str] = []  # paths: the candidate's hangs in the cells that regressed
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self.verdict, 0)


def open_side(folder: Path) -> Side:
    if fleet := stored.read_fleet(folder):
        return {node.name: _node_run(folder, node) for node in fleet.nodes}
    return {None: open_run(folder)}


def _node_run(folder: Path, node: Node) -> Run | str:
    # A node that ran nothing this time may still hold an earlier night's run.
    if node.run and (run := open_run(folder / stored.NODES / node.name)).manifest.id == node.run:
        return run
    return f"{node.state}: {node.detail or 'its run is not there'}"


def compare(baseline: Side, candidate: Side) -> Comparison:
    old, new = (
        [run.manifest for run in side.values() if isinstance(run, Run)]
        for side in (baseline, candidate)
    )
    kinds = {manifest.simulated for manifest in old + new}
    result = Comparison(simulated=True in kinds, baseline=old, candidate=new)
    result.notes = list(dict.fromkeys(note for manifest in old + new for note in manifest.notes))
    if len(kinds) > 1:
        result.problems.append("a simulated run cannot be compared with a real one")
        return result
    pairs: list[Pair] = []
    for node in candidate if None in baseline else {**baseline, **candidate}:
        pairs += _pairs(result, node, baseline.get(node, baseline.get(None)), candidate.get(node))
    result.cells = judge(pairs)
    compared = (p for p, j in zip(pairs, result.cells, strict=True) if j.verdict != "not-compared")
    cells = (pair.candidate.cell for pair in compared if pair.candidate)
    result.covers = list(dict.fromkeys(cell.command or cell.name for cell in cells))
    result.reports = list(map(printable, _reports(candidate, result.cells)))
    verdicts: list[Verdict] = [judgement.verdict for judgement in result.cells]
    if result.problems or not verdicts:
        verdicts.append("not-compared")
    result.verdict = min(verdicts, key=get_args(Verdict).index)
    return result


def _pairs(
    result: Comparison, node: str | None, before: Run | str | None, after: Run | str | None
) -> list[Pair]:
    """One node's cells. Adds to the result what concerns its runs as a whole."""
    where = f"node {node}: " if node else ""
    for side, run in (("baseline", before), ("candidate", after)):
        if not isinstance(run, Run):
            result.problems.append(f"{where}no run in the {side}" + f" ({run})" * bool(run))
        elif run.shortfall:
            # A baseline that was merely cut short only has fewer trials.
            fatal = run.broke_off if side == "candidate" else run.manifest.ending == "error"
            remarks = result.problems if fatal else result.warnings
            remarks.append(f"{where}the {side} {run.shortfall}")
    if not isinstance(after, Run):
        return []
    if not isinstance(before, Run):
        return [Pair(None, tally, node) for tally in after.tallies.values()]
    if before.manifest.machine and not after.manifest.machine:
        result.problems.append(f"{where}the baseline ran on GPUs, and the candidate found none")
    result.warnings += [where + text for text in _differences(before.manifest, after.manifest)]
    names = {**after.tallies, **before.tallies}
    return [Pair(before.tallies.get(name), after.tallies.get(name), node) for name in names]


def _reports(candidate: Side, cells: list[Judgement]) -> Iterator[str]:
    regressed = [judgement for judgement in cells if judgement.verdict == "regression"]
    for node, run in candidate.items():
        if isinstance(run, Run):
            yield from run.reports(j.cell for j in regressed if j.node == node)


def _differences(old: Manifest, new: Manifest) -> Iterator[str]:
    """What a change might be due to, apart from the driver."""
    if old.id == new.id:
        yield "the baseline and the candidate are the same run"
    elif new.ended and new.ended < old.started:
        yield "the candidate is older than the baseline"
    for what, before, after in (
        ("hardware", _gpus(old), _gpus(new)),
        ("kernel", old.kernel, new.kernel),
        ("glibc", old.glibc, new.glibc),
        ("hangdog release", old.hangdog, new.hangdog),
    ):
        if before != after:
            yield f"the {what} differs too: {after}, was {before}"


def _gpus(manifest: Manifest) -> str:
    gpus = manifest.machine.gpus if manifest.machine else ()
    return f"{len(gpus)} × {gpus[0].name}" if gpus else "no GPU"
