"""Which cells a run has."""

from collections.abc import Collection, Sequence
from itertools import product

from hangdog.errors import HangdogError
from repro.regression.model import COMMAND_CELL, Cell
from repro.regression.privacy import masked_command
from repro.regression.settings import Settings
from repro.scenario import MITIGATIONS, SCHEDULES, TRIGGERS, Scenario, default_ranks

# 16 cells: every trigger bare, every mitigation against the main trigger, a cure for each other
# trigger, and the start that a real server makes, bare and warmed up.
_DEFAULT = (
    *((trigger, "none", "forced") for trigger in TRIGGERS),
    *(("lazy-load", mitigation, "forced") for mitigation in MITIGATIONS if mitigation != "none"),
    ("cublas-first-use", "warmup", "forced"),
    ("free", "barrier", "forced"),
    ("host-alloc", "nccl-group-launch", "forced"),
    ("lazy-load", "none", "natural"),
    ("lazy-load", "warmup", "natural"),
)


def uses_harness(settings: Settings) -> bool:
    return not settings.command or bool(
        settings.triggers or settings.mitigations or settings.schedules or settings.ranks
    )


def plan_cells(settings: Settings, gpus: int) -> tuple[list[Cell], list[str]]:
    """The cells for a machine with so many GPUs, and notes on those that it cannot run."""
    scenarios = _scenarios(settings, gpus) if uses_harness(settings) else []
    cells = [_cell(scenario) for scenario in scenarios if scenario.applicable]
    if settings.command:
        command, probe = masked_command(settings.command), masked_command(settings.probe or "")
        cells.append(Cell(name=COMMAND_CELL, command=command, probe=probe))
    left_out = ", ".join(dict.fromkeys(s.mitigation for s in scenarios if not s.applicable))
    if not cells:
        raise HangdogError(f"{left_out} cannot run on one GPU", "Choose another mitigation.")
    return cells, [f"Left out, since they need several GPUs: {left_out}."] if left_out else []


def scenario_of(cell: Cell) -> Scenario:
    return Scenario(
        trigger=cell.trigger,
        mitigation=cell.mitigation,
        schedule=cell.schedule,
        ranks=cell.ranks,
        gpus=cell.gpus,
    )


def _scenarios(settings: Settings, gpus: int) -> list[Scenario]:
    counts = settings.ranks or [default_ranks(gpus)]
    if 1 < gpus < max(counts):
        raise HangdogError(
            f"ranks cannot be {max(counts)} with {gpus} GPUs",
            f"Use a number from 2 to {gpus}, or put all ranks on one GPU with --gpus 1.",
        )
    return [
        Scenario(trigger=t, mitigation=m, schedule=s, ranks=ranks, gpus=min(gpus, ranks))
        for ranks in counts
        for t, m, s in _combinations(settings)
    ]


def _combinations(settings: Settings) -> Sequence[tuple[str, str, str]]:
    schedules = _chosen(settings.schedules, SCHEDULES, "forced")
    if settings.triggers or settings.mitigations:
        triggers = _chosen(settings.triggers, TRIGGERS, "lazy-load")
        return list(
            product(triggers, _chosen(settings.mitigations, MITIGATIONS, "none"), schedules)
        )
    if settings.schedules:
        return list(dict.fromkeys((t, m, s) for s in schedules for t, m, _ in _DEFAULT))
    return _DEFAULT


def _chosen(named: Sequence[str], every: Collection[str], default: str) -> list[str]:
    """In a fixed order, so that the order of flags does not make another run."""
    return [name for name in every if name in named or "all" in named] or [default]


def _cell(scenario: Scenario) -> Cell:
    size = f"{scenario.ranks}-on-1" if scenario.one_gpu else scenario.ranks
    return Cell(
        name=f"{scenario.trigger}/{scenario.mitigation}/{scenario.schedule}/{size}",
        trigger=scenario.trigger,
        mitigation=scenario.mitigation,
        schedule=scenario.schedule,
        ranks=scenario.ranks,
        gpus=scenario.gpus,
        expected_clean=scenario.expected_clean,
    )
