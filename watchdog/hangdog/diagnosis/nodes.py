"""Nodes of a job that could not be dumped."""

from collections.abc import Iterator

from hangdog.diagnosis.case import Case
from hangdog.model.ranges import plural
from hangdog.model.report import Finding, Link

MOST_NAMED = 8


def find(case: Case) -> Iterator[Finding]:
    # An error is no fault of the node, but without that node the job is not known to be well.
    case.gaps += [f"{e.host}: {e.text}" for e in case.events if e.kind == "node-unread"]
    silent = {e.host or "": e.text for e in case.events if e.kind == "node-unresponsive"}
    if not silent:
        return
    named = list(silent)[:MOST_NAMED]
    more = f" and {len(silent) - len(named)} more" if len(silent) > len(named) else ""
    yield Finding(
        cause="node-unresponsive",
        state="stall",
        evidence="observed",
        summary=f"{plural('node', len(silent))} {', '.join(named)}{more} did not answer",
        chain=[Link(node, silent[node], "observed") for node in named],
        details=["Ranks there are not in this report; the others may only be waiting for them"],
        advice=[
            f"See what Slurm knows: scontrol show node {','.join(named)}",
            "Read the node's console or kernel log for an Xid, a lack of memory, or a file server "
            "that does not answer.",
            "If it is only slow, try again with a longer --slurm-timeout.",
            f"Start the job again without it: sbatch --exclude={','.join(named)}",
        ],
        values={"nodes": ",".join(silent)},
    )
