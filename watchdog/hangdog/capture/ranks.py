"""Labels processes and threads with their ranks."""

import re
from collections.abc import Sequence

from hangdog.model.threads import Process, Thread

_VARIABLES = (
    *("RANK", "OMPI_COMM_WORLD_RANK", "PADDLE_TRAINER_ID", "RANK_ID"),
    *("PMI_RANK", "PMIX_RANK", "SLURM_PROCID"),
)
_TITLES = ("VLLM::Worker", "sglang::scheduler")
_AXES = ("DP", "PP", "TP")  # outermost first


def label(processes: Sequence[Process], threads: Sequence[Thread]) -> None:
    """`processes` has parents before their children."""
    ranks = _from_titles(processes) or _from_environment(processes)
    for process in processes:
        if process.id not in ranks and process.parent in ranks:
            ranks[process.id] = ranks[process.parent]
        process.rank = ranks.get(process.id)
    named = {name: _from_thread_name(name) for name in {thread.name for thread in threads}}
    for thread in threads:
        own = named[thread.name]
        thread.rank = ranks.get(thread.process) if own is None else own


def _from_thread_name(name: str | None) -> int | None:
    return _number(name[5:]) if name and name[:5].lower() in ("rank-", "rank_") else None


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def _from_titles(processes: Sequence[Process]) -> dict[str, int]:
    """`VLLM::Worker_PP1_TP3` gives a place on each axis, and the job's shape gives the rank."""
    places = {}
    for process in processes:
        if process.command and process.command[0].startswith(_TITLES):
            found = dict(re.findall(r"_(DP|PP|TP)([0-9]{1,6})", process.command[0]))
            if found:
                places[process.id] = tuple(int(found.get(axis, 0)) for axis in _AXES)
    distinct = set(places.values())
    if len({tp for _, _, tp in distinct}) == len(distinct):
        return {key: tp for key, (_, _, tp) in places.items()}
    _, stages, width = (max(axis) + 1 for axis in zip(*distinct, strict=True))
    return {key: (dp * stages + pp) * width + tp for key, (dp, pp, tp) in places.items()}


def _from_environment(processes: Sequence[Process]) -> dict[str, int]:
    """By one variable for the whole tree: under `srun torchrun`, SLURM_PROCID counts nodes."""
    for variable in _VARIABLES:
        ranks = {
            process.id: rank
            for process in processes
            if (rank := _number(process.environment.get(variable, ""))) is not None
        }
        if ranks:
            return _without_launchers(ranks, processes)
    return {}


def _without_launchers(ranks: dict[str, int], processes: Sequence[Process]) -> dict[str, int]:
    """A process that gives ranks to others is none itself, whatever it inherited."""
    launchers = set()
    for process in reversed(processes):
        differs = process.id in ranks and ranks[process.id] != ranks.get(process.parent or "")
        if differs or process.id in launchers:
            launchers.add(process.parent)
    return {key: rank for key, rank in ranks.items() if key not in launchers}
