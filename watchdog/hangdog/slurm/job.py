"""Asks Slurm about a job."""

import os
import re
import subprocess
from typing import NamedTuple

from hangdog.errors import HangdogError

_ANSWER_SECONDS = 30
_JOB_ID = re.compile(r"[0-9]{1,10}([_+][0-9]{1,10})?")
# Inside an allocation the other variables would shape our steps and filter our questions.
_OPTIONS = ("SLURM_", "SRUN_", "SQUEUE_", "SCANCEL_")
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")


class Node(NamedTuple):
    name: str
    job: str  # each task of an array, and each part of a heterogeneous job, has an id of its own


def environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k in _KEPT or not k.startswith(_OPTIONS)}


def ask(*command: str, timeout: float = _ANSWER_SECONDS) -> str:
    try:
        result = subprocess.run(
            command,
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
    except FileNotFoundError:
        raise HangdogError(
            f"Slurm's {command[0]} is not on PATH", "Run this where `squeue` and `srun` work."
        ) from None
    except subprocess.TimeoutExpired:
        raise HangdogError(
            f"{command[0]} did not answer within {timeout:g} s", "Check `scontrol ping`."
        ) from None
    if result.returncode:
        # Its last line is the verdict, and those before it only lead up to that.
        said = result.stderr.strip().rpartition("\n")[2].removeprefix(f"{command[0]}: ")
        raise HangdogError(f"{command[0]}: {said}", "Check that `squeue` lists the job here.")
    return result.stdout


def nodes_of(job: str) -> list[Node]:
    if not _JOB_ID.fullmatch(job):
        raise HangdogError(f"{job!r} is not a Slurm job id", "Give one such as 4711, or 4711_3.")
    listing = ask("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%i|%A|%T|%N")
    rows = [line.split("|") for line in listing.splitlines() if line.count("|") == 3]
    if not rows:
        raise HangdogError(f"Slurm knows no job {job}", "`squeue` lists the jobs.")
    if len(rows) > 1 and "_" in rows[0][0]:
        raise HangdogError(f"job {job} is an array", f"Name one of its tasks, as in {job}_1.")
    nodes = []
    for _, number, state, names in rows:
        if state != "RUNNING":
            raise HangdogError(
                f"job {job} is {state.lower()}, not running",
                "If it has run, give its output to `hangdog analyze`.",
            )
        nodes += [
            Node(name, number) for name in ask("scontrol", "show", "hostnames", names).split()
        ]
    return nodes
