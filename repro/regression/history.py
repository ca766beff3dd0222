"""Many runs, merged by driver version and by node."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hangdog.errors import HangdogError
from repro.regression import stored
from repro.regression.model import COMMAND_CELL, Fleet, Manifest, Node
from repro.regression.tally import Run, Tally, open_run, pooled
from repro.regression.verdicts import Judgement, Pair, judge
from repro.regression.words import cause_of


class Version(Struct, eq=False):
    """Every run of one driver with one set of libraries."""

    label: str
    runs: list[Run]  # oldest first
    tallies: dict[str, Tally]
    judgements: dict[str, Judgement] = {}  # against the last version before it that has the cell
    compared_with: dict[str, str] = {}  # that version's label, by cell

    @property
    def manifest(self) -> Manifest:
        return self.runs[-1].manifest

    @property
    def was_compared(self) -> bool:
        return any(j.verdict != "not-compared" for j in self.judgements.values())

    @property
    def changes(self) -> list[Judgement]:
        return [j for j in self.judgements.values() if j.verdict in ("regression", "improvement")]


class History(Struct):
    runs: list[Run]  # oldest first
    nodes: dict[str, Node]  # how each fared in the newest fleet that had it
    unreadable: list[str]

    def versions(self, *, simulated: bool) -> list[Version]:
        """By version number, and else by first use. Real and simulated are never mixed."""
        groups: dict[object, list[Run]] = {}
        for run in self.runs:
            if run.manifest.simulated == simulated:
                groups.setdefault(run.manifest.software, []).append(run)
        ordered = sorted(groups.values(), key=lambda runs: _number(runs[0].manifest))
        labels = _labels([runs[0].manifest for runs in ordered])
        versions = [Version(n, runs, pooled(runs)) for n, runs in zip(labels, ordered, strict=True)]
        _judge_each(versions)
        return versions


def read_history(roots: Iterable[Path]) -> History:
    """One damaged run does not lose the rest."""
    runs: dict[str, Run] = {}
    fleets: list[Fleet] = []
    unreadable: list[Exception] = []
    for folder in _folders(roots):
        try:
            if fleet := stored.read_fleet(folder):
                fleets.append(fleet)
                continue
            run = open_run(folder)
            # A copy, such as a pinned baseline, is the same trials and must not count twice.
            runs[run.manifest.id] = max(runs.get(run.manifest.id, run), run, key=lambda r: r.done)
        except (HangdogError, OSError) as error:
            unreadable.append(error)
    if unreadable and not runs:
        raise unreadable[0]
    ordered = sorted(runs.values(), key=lambda run: run.manifest.started)
    _tell_commands_apart(ordered)
    fleets.sort(key=lambda fleet: fleet.started)
    return History(
        runs=ordered,
        nodes={node.name: node for fleet in fleets for node in fleet.nodes},
        unreadable=list(map(cause_of, unreadable)),
    )


def _folders(roots: Iterable[Path]) -> Iterable[Path]:
    folders: dict[str, Path] = {}
    for root in roots:
        if not (found := list(stored.find_folders(root))):
            raise stored.no_run_in(root)
        folders |= {os.path.realpath(folder): folder for folder in found}
    return folders.values()


def _tell_commands_apart(runs: list[Run]) -> None:
    """A server before and after its fix must not be pooled into one rate."""
    having = [run for run in runs if COMMAND_CELL in run.tallies]
    cells = list(dict.fromkeys(run.tallies[COMMAND_CELL].cell for run in having))
    for run in having * (len(cells) > 1):
        tally = run.tallies.pop(COMMAND_CELL)
        tally.cell = replace(tally.cell, name=f"{COMMAND_CELL} {cells.index(tally.cell) + 1}")
        run.tallies[tally.cell.name] = tally


def _judge_each(versions: list[Version]) -> None:
    last: dict[str, Version] = {}
    for version in versions:
        names = [name for name in version.tallies if name in last]
        pairs = [Pair(last[name].tallies[name], version.tallies[name]) for name in names]
        version.judgements = dict(zip(names, judge(pairs), strict=True))
        version.compared_with = {name: last[name].label for name in names}
        last |= {name: version for name, tally in version.tallies.items() if tally.answers}


def _number(manifest: Manifest) -> tuple[int, ...]:
    version = manifest.machine and manifest.machine.version
    return tuple(map(int, re.findall(r"\d{1,9}", version or "")))


def _labels(manifests: list[Manifest]) -> list[str]:
    """Each driver's version, and only as much else as tells it from the others."""
    facts = [list(_facts(manifest)) for manifest in manifests]
    labels = []
    for own in facts:
        rivals, words = [other for other in facts if other[0] == own[0]], own[:1]
        for index, fact in enumerate(own):
            alike = [other for other in rivals if other[index] == fact]
            words += [fact] * (len(alike) < len(rivals))
            rivals = alike
        labels.append(", ".join(words))
    return labels


def _facts(manifest: Manifest) -> Iterator[str]:
    if not (machine := manifest.machine):
        yield manifest.title
        return
    yield machine.name if machine.simulated else machine.version or f"CUDA {machine.cuda.version}"
    libraries = {"CUDA": machine.cuda, "cuBLAS": machine.cublas, "NCCL": machine.nccl}
    for name, library in libraries.items():
        yield f"{name} {library.version}" if library else f"no {name}"
    for name, library in libraries.items():
        yield f"{name} build {((library and library.build_id) or 'unknown')[:8]}"
