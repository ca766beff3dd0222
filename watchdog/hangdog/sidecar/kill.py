"""Ends a hung server, and nothing that has taken one of its pids since."""

import contextlib
import os
import signal

from hangdog.capture import procfs
from hangdog.capture.tree import Tree
from hangdog.errors import HangdogError
from hangdog.model.report import FAILING_STATES, Report


def doomed(report: Report, roots: dict[int, int]) -> dict[int, int]:
    """Start times by pid, for each watched tree that has a part in the hang.

    A pattern may also match a bystander, such as an editor that has the server's log open.
    """
    threads = {thread.id: thread for thread in report.threads}
    stuck = [f for f in report.findings if f.state in FAILING_STATES]
    involved = {threads[thread].pid for f in stuck for thread in f.threads + f.victims}
    found: dict[int, int] = {}
    for root, started in roots.items():
        members = Tree([root]).members()
        same = root in members and members[root].started == started
        if same and (len(roots) == 1 or involved.intersection(members)):
            found |= {pid: stat.started for pid, stat in members.items()}
    if not found:
        raise HangdogError("the report does not show which of the watched processes to kill")
    if 1 in found:  # the kernel would drop the signal without a word
        remedy = "Start the server with `hangdog run`, or the container with --init."
        raise HangdogError("PID 1 cannot be killed from inside its container", remedy)
    return found


def kill_all(started_at: dict[int, int]) -> None:
    refused = []
    for pid, started in started_at.items():
        try:
            kill(pid, started)
        except PermissionError:
            refused.append(pid)
    if refused:
        raise HangdogError(f"no permission to kill pid {refused[0]}", "That takes CAP_KILL.")


def kill(pid: int, started: int) -> None:
    """SIGKILL: a hung server does not get through its own shutdown. Raises PermissionError."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        # The folder stands for the process that has the pid now, and never for a later one.
        handle = os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            stat = procfs.stat(f"/proc/self/fd/{handle}")
            if stat and stat.started == started:
                _signal(handle, pid)
        finally:
            os.close(handle)


def _signal(handle: int, pid: int) -> None:
    try:
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    except ProcessLookupError:
        raise
    except (OSError, AttributeError):  # Linux before 5.1, or a Python that was built for it
        os.kill(pid, signal.SIGKILL)
