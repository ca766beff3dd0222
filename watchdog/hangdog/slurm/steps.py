"""Runs the agent on every node. One srun for each, since one dead node fails a whole step."""

import math
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hangdog.devices.child import Child
from hangdog.slurm.job import Node, environment

AT_ONCE = 64  # each srun is two processes here and a request to the controller
MOST_BYTES = 256 << 20
_POLL_SECONDS = 0.01
_CANCEL = signal.SIGTERM  # srun then cancels its step; killed outright, it would leave it running
_CANCEL_SECONDS = 1.0


class Answer(NamedTuple):
    node: Node
    output: bytes
    errors: str
    timed_out: bool


class _Step:
    def __init__(self, node: Node, options: Sequence[str], timeout: float) -> None:
        self.node = node
        self.deadline = time.monotonic() + timeout
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command = _command(node, options, timeout)
        self.child = Child(command, environment(), MOST_BYTES, self._errors, _CANCEL)

    def answer(self) -> Answer:
        self._errors.seek(0)
        errors = self._errors.read(1 << 16).decode(errors="replace")
        return Answer(self.node, bytes(self.child.output), errors, not self.child.ended)

    def close(self) -> None:
        self.child.kill()
        self._errors.close()


def run_agents(nodes: Sequence[Node], options: Sequence[str], timeout: float) -> Iterator[Answer]:
    """Each node's answer as it comes. A node has `timeout` seconds from its own start."""
    waiting = list(reversed(nodes))
    running: list[_Step] = []
    try:
        while waiting or running:
            while waiting and len(running) < AT_ONCE:
                running.append(_Step(waiting.pop(), options, timeout))
            time.sleep(_POLL_SECONDS)
            over = [s for s in running if s.child.read(0) or s.deadline < time.monotonic()]
            answers = [step.answer() for step in over]
            _end(over)
            running = [step for step in running if step not in over]
            yield from answers
    finally:
        _end(running)


def _end(steps: Sequence[_Step]) -> None:
    for step in steps:
        if not step.child.ended or step.child.overflowed:
            step.child.signal(_CANCEL)
    deadline = time.monotonic() + _CANCEL_SECONDS
    for step in steps:
        step.child.exit_code(patience=max(0.0, deadline - time.monotonic()))
        step.close()


def _command(node: Node, options: Sequence[str], timeout: float) -> list[str]:
    return [
        "srun",
        f"--jobid={node.job}",
        f"--nodelist={node.name}",
        "--nodes=1",
        "--ntasks=1",
        "--job-name=hangdog",
        # Share what the job's own steps hold, and take nothing from later ones.
        "--overlap",
        "--mem=0",
        "--cpu-bind=none",
        "--mpi=none",
        "--input=none",
        "--chdir=/",
        f"--time={math.ceil(timeout / 60) + 1}",  # for a Python that hangs before it sets its alarm
        sys.executable,
        "-m",
        "hangdog",
        "slurm_agent",
        str(math.ceil(timeout)),
        *options,
    ]
