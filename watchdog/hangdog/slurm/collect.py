"""Turns the nodes' answers into samples of the whole job."""

import re
import sys
import time

from hangdog.errors import HangdogError
from hangdog.model.events import Event, Kind
from hangdog.model.snapshot import Snapshot
from hangdog.readers.merge import merge, on_host
from hangdog.readers.saved import snapshots_of
from hangdog.render.stored import from_json
from hangdog.secrets import mask_text
from hangdog.slurm.job import nodes_of
from hangdog.slurm.node import GREETING
from hangdog.slurm.steps import Answer, run_agents

# What srun says when the node is at fault, not the controller or our request.
_NODE_FAILED = re.compile(
    r"failed on node \S+ ((?:Socket timed out|Communication \w+ failure|Connection|Zero Bytes|"
    r"No route|Transport endpoint).*)|(Node failure on .*|Required node not available.*)"
)
# srun's remarks on every run, and on any task that fails.
_NOISE = re.compile(r"lacks support for cpu binding|task 0: Exited with exit code")


def collect_job(job: str, samples: int, timeout: float) -> list[Snapshot]:
    """Raises HangdogError if there is no such job, or nothing at all was learnt of it."""
    nodes = nodes_of(job)
    answers = run_agents(nodes, [f"--samples={samples}"], timeout)
    by_node = {answer.node: _snapshot(answer, timeout) for answer in answers}
    parts = [on_host(by_node[node], node.name) for node in nodes]
    events = [event for part in parts for event in part.events]
    if not any(part.threads for part in parts) and all(e.kind == "node-unread" for e in events):
        reason = f"{events[0].host}: {events[0].text}" if events else "it has no processes"
        raise HangdogError(f"no node of job {job} could be dumped", reason)
    return merge(parts)


def _snapshot(answer: Answer, timeout: float) -> Snapshot:
    # A site's task prolog may print before us.
    _, started, report = answer.output.partition(GREETING)
    try:
        return snapshots_of([from_json(report)])[0]
    except HangdogError:
        pass
    said = "\n".join(line for line in answer.errors.splitlines() if not _NOISE.search(line))
    if failure := _NODE_FAILED.search(said):
        return _event("node-unresponsive", f"srun: {failure[1] or failure[2]}")
    if started and (answer.timed_out or "Alarm clock" in said):
        return _event("node-unresponsive", f"its dump began, but did not end within {timeout:g} s")
    if answer.timed_out and not said:
        return _event("node-unresponsive", f"nothing started there within {timeout:g} s")
    if "execve()" in said or "No module named" in said:
        said += f"\nInstall hangdog where every node has it; they were to run {sys.executable}."
    if said or report or not started:
        return _event("node-unread", said or "its answer was not a whole report")
    return Snapshot("live", gaps=["the job has no process on this node"])


def _event(kind: Kind, text: str) -> Snapshot:
    event = Event(kind, mask_text(text)[-1000:], time=time.time(), source="srun")
    return Snapshot("live", events=[event])
