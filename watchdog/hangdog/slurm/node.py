"""The part of a job that runs on this node, as seen from a step of that job."""

import os

from hangdog.capture import procfs
from hangdog.slurm.job import ask

GREETING = b"hangdog has started\n"


def job_roots() -> list[int]:
    """The job's processes on this node, less those that descend from others of them."""
    listing = ask("scontrol", "listpids", os.environ["SLURM_JOB_ID"], os.environ["SLURMD_NODENAME"])
    parents = {}
    for row in listing.splitlines()[1:]:
        pid, _, step, *_ = row.split()
        stat = procfs.stat(f"/proc/{pid}")
        if stat and step != os.environ["SLURM_STEP_ID"] and not _is_slurms(stat, step):
            parents[int(pid)] = stat.parent
    roots = (pid for pid, parent in parents.items() if parent not in parents)
    # A process may end at any moment, and one that we cannot find would fail the whole dump.
    return [pid for pid in roots if procfs.live_folder(pid)]


def _is_slurms(stat: procfs.Stat, step: str) -> bool:
    """The step's daemon, and the `sleep` that keeps the step for adopted logins alive."""
    return stat.name == "slurmstepd" or (step, stat.name) == ("extern", "sleep")
