"""Submits a run to each node through Slurm, and follows the jobs to their ends."""

import contextlib
import math
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_atomically
from hangdog.secrets import mask_text
from hangdog.slurm.job import ask
from repro.regression import stored
from repro.regression.model import Fleet, Node
from repro.regression.settings import Settings, to_options
from repro.regression.tally import Run, open_run
from repro.stored import to_json

_QUEUED = ("PENDING", "CONFIGURING")
_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "DEADLINE"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT"),
)
_MARGIN_SECONDS = 3600  # past the budget, for the last trial
_OUTAGE_SECONDS = 900  # how long the controller may stay away
_LONGEST_PAUSE = 30.0


def node_names(lists: Sequence[str]) -> list[str]:
    """Expands Slurm's host lists, such as gpu[01-04]."""
    names = list(dict.fromkeys(ask("scontrol", "show", "hostnames", ",".join(lists)).split()))
    if not names or not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise HangdogError(f"--nodes cannot be {','.join(lists)!r}", "Use a list like gpu[01-04].")
    return names


class Jobs:
    """A context manager. It cancels the jobs that it stops waiting for."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.fleet = Fleet(started=time.time(), nodes=[Node(name) for name in names])
        self.runs: dict[str, Run] = {}
        self._folder = folder.absolute()
        self._name = f"hangdog-nightly-{os.urandom(3).hex()}"

    def __enter__(self) -> "Jobs":
        self._save()
        return self

    def __exit__(self, *_: object) -> None:
        for node in self._waiting():
            self._cancel(node)
            node.state, node.detail = "failed", "the fleet command ended first, and cancelled it"
        self._save()

    def submit(self, settings: Settings, again: bool, options: Sequence[str]) -> None:
        private_folder(self._folder / stored.NODES)
        for node in self.fleet.nodes:
            out = self._folder / stored.NODES / node.name
            run = [sys.executable, "-m", "repro.nightly", "run", f"--out={out}"]
            run += [f"--node={node.name}", *to_options(settings), *["--again"] * again]
            self._log(node).unlink(missing_ok=True)
            try:
                answer = ask("sbatch", *self._sbatch_options(node, settings, options), _wrap(run))
                node.job = answer.split()[-1].partition(";")[0]
            except HangdogError as error:
                node.state, node.detail = "never-started", " ".join(error.cause.split())
        self._save()

    def wait(self, start_timeout: float) -> Iterator[Node]:
        """Each node as its fate becomes known."""
        yield from (node for node in self.fleet.nodes if node.state != "waiting")
        began = time.monotonic()
        while self._waiting():
            states = self._states()
            waited = time.monotonic() - began
            for node in self._waiting():
                # Slurm forgets a job some minutes after its end.
                state, reason = states.get(node.job or "", ("COMPLETED", ""))
                if state in _ENDED:
                    self._conclude(node, state)
                elif waited >= start_timeout and (state in _QUEUED or not self._log(node).exists()):
                    self._cancel(node)
                    node.state = "never-started"
                    node.detail = f"nothing ran within {start_timeout:g} s ({state}, {reason})"
                else:
                    continue
                self._save()
                yield node
            time.sleep(min(0.2 + waited / 20, _LONGEST_PAUSE) * bool(self._waiting()))

    def _sbatch_options(self, node: Node, settings: Settings, users: Sequence[str]) -> list[str]:
        # Other jobs on the node would disturb the trials, and suffer from the hangs.
        defaults = ["--exclusive", "--mem=0"]
        if settings.budget:
            defaults.append(f"--time={math.ceil((settings.budget + _MARGIN_SECONDS) / 60)}")
        log = str(self._log(node)).replace("%", "%%")
        ours = ["--parsable", "--no-requeue", f"--job-name={self._name}", f"--output={log}"]
        return [*defaults, *users, *ours, "--nodes=1", f"--nodelist={node.name}"]

    def _states(self) -> dict[str, tuple[str, str]]:
        deadline = time.monotonic() + _OUTAGE_SECONDS
        query = ("--noheader", "--states=all", f"--name={self._name}", "--format=%A|%T|%r")
        while True:
            try:
                rows = [line.split("|", 2) for line in ask("squeue", *query).splitlines()]
                return {row[0]: (row[1], row[2]) for row in rows if len(row) == 3}
            except HangdogError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_LONGEST_PAUSE)

    def _conclude(self, node: Node, state: str) -> None:
        log = self._log(node)
        if not log.exists():
            node.state = "never-started"
            node.detail = f"its job is {state} and left no log; does the node share --out?"
            return
        said = log.read_text(errors="replace")
        node.state, node.detail = "failed", f"its job is {state}: {_last_words(said)}"
        with contextlib.suppress(HangdogError):
            run = open_run(self._folder / stored.NODES / node.name)
            if run.manifest.id in said:  # else it is an earlier night's
                node.run, self.runs[node.name] = run.manifest.id, run
                if not run.exit_code:
                    node.state, node.detail = "finished", ""
                else:
                    trouble = run.shortfall or "has trials that went wrong"
                    node.detail = f"its job is {state}, and its run {trouble}"

    def _cancel(self, node: Node) -> None:
        if node.job:
            with contextlib.suppress(HangdogError):  # it has just ended, or Slurm is away
                ask("scancel", node.job)

    def _waiting(self) -> list[Node]:
        return [node for node in self.fleet.nodes if node.state == "waiting"]

    def _log(self, node: Node) -> Path:
        return self._folder / stored.NODES / f"{node.name}.log"

    def _save(self) -> None:
        write_atomically(self._folder / stored.FLEET, to_json(self.fleet))


def _wrap(command: list[str]) -> str:
    return f"--wrap=exec {shlex.join(command)}"


def _last_words(log: str) -> str:
    """Our own error if there is one, else the log's end."""
    ours = re.findall(r"^nightly: (.*)", log, re.MULTILINE)
    return mask_text((ours or log.strip().splitlines() or ["its log is empty"])[-1])[:500]
