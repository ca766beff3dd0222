"""The ranks that variables, process titles and thread names give away."""

import re
from collections.abc import Sequence

from hangdog.model.threads import Process

# Launchers set these. An earlier one wins.
RANK_VARIABLES = (
    *("RANK", "OMPI_COMM_WORLD_RANK", "PADDLE_TRAINER_ID", "RANK_ID"),
    *("PMI_RANK", "PMIX_RANK", "SLURM_PROCID"),
)
_TITLES = ("VLLM::Worker", "sglang::scheduler")
_AXES = ("DP", "PP", "TP")  # outermost first


def rank_in_thread_name(name: str | None) -> int | None:
    found = re.fullmatch(r"(?i)rank[-_]([0-9]{1,9})", name or "")
    return int(found[1]) if found else None


def ranks_from_titles(processes: Sequence[Process]) -> dict[str, int]:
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
