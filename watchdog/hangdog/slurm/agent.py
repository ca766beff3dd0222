"""Runs on a node, as a step of the job: prints a greeting, then the dump of the job's processes.

python -m hangdog.slurm.agent SECONDS [the options of dump]
"""

import os
import signal
import sys

from hangdog import cli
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
    return [pid for pid, parent in parents.items() if parent not in parents]


def _is_slurms(stat: procfs.Stat, step: str) -> bool:
    """The step's daemon, and the `sleep` that keeps the step for adopted logins alive."""
    return stat.name == "slurmstepd" or (step, stat.name) == ("extern", "sleep")


def main(seconds: str, *options: str) -> int:
    signal.alarm(int(seconds))  # we end in time even if srun's machine dies
    os.write(sys.stdout.fileno(), GREETING)
    # A process may end at any moment, and one that we cannot find would fail the whole dump.
    pids = [str(pid) for pid in job_roots() if procfs.live_folder(pid)]
    return cli.main(["dump", "--json", *options, *pids]) if pids else 0


if __name__ == "__main__":
    sys.exit(cli.guarded("hangdog", lambda: main(*sys.argv[1:])))
