"""Labels processes and threads with their ranks."""

from collections.abc import Sequence

from hangdog.model.threads import Process, Thread
from hangdog.model.titles import RANK_VARIABLES, rank_in_thread_name, ranks_from_titles


def label(processes: Sequence[Process], threads: Sequence[Thread]) -> None:
    """`processes` has parents before their children."""
    ranks = ranks_from_titles(processes) or _from_environment(processes)
    for process in processes:
        if process.id not in ranks and process.parent in ranks:
            ranks[process.id] = ranks[process.parent]
        process.rank = ranks.get(process.id)
    named = {name: rank_in_thread_name(name) for name in {thread.name for thread in threads}}
    for thread in threads:
        own = named[thread.name]
        thread.rank = ranks.get(thread.process) if own is None else own


def _rank(process: Process, variable: str) -> int | None:
    environment = process.environment
    # Slurm calls a batch script task 0, and so does `srun` itself.
    is_batch_script = "SLURM_JOB_ID" in environment and "SLURM_STEP_ID" not in environment
    if variable == "SLURM_PROCID" and (is_batch_script or process.name == "srun"):
        return None
    text = environment.get(variable, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def _from_environment(processes: Sequence[Process]) -> dict[str, int]:
    """By one variable for the whole tree: under `srun torchrun`, SLURM_PROCID counts nodes."""
    for variable in RANK_VARIABLES:
        ranks = {
            process.id: rank
            for process in processes
            if (rank := _rank(process, variable)) is not None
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
