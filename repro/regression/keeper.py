"""Stands between the runner and a user's command, so that nothing of the command outlives a trial.

    python -m repro.regression.keeper RUNNER_PID DESCRIPTOR COMMAND

It writes the command's pid to DESCRIPTOR, later its exit status, and closes it when no descendant
is left. When standard input closes, as it does however the runner ends, it ends every descendant,
daemons included, and then itself.
"""

import contextlib
import os
import signal
import sys
import threading

from hangdog.capture import procfs
from hangdog.prctl import PR_SET_CHILD_SUBREAPER, prctl
from hangdog.sidecar import launch

_GRACE_SECONDS = 1.0  # `docker run` and `srun` need a SIGTERM to stop what they stand for


def _tell(descriptor: int, number: int) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(descriptor, b"%d\n" % number)


def _reap(command: int, descriptor: int) -> None:
    """Until there is no descendant left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == command:
                _tell(descriptor, os.waitstatus_to_exitcode(status))
    os.close(descriptor)


def _signal_children(number: int) -> None:
    """With their groups. Deeper processes become our children as their parents die."""
    for pid in procfs.numbered():
        if (stat := procfs.stat(f"/proc/{pid}")) and stat.parent == os.getpid():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(os.getpgid(pid), number)


def main(runner: int, descriptor: int, command: str) -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    os.set_inheritable(descriptor, False)
    if (shell := os.fork()) == 0:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        launch.become(["/bin/sh", "-c", command], launch.Inheritance((), False, runner))
    with contextlib.suppress(OSError):  # on both sides, so that it is done before we go on
        os.setpgid(shell, shell)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to all, and we go last
    _tell(descriptor, shell)
    reaper = threading.Thread(target=_reap, args=(shell, descriptor))
    reaper.start()
    sys.stdin.buffer.read()
    number, patience = signal.SIGTERM, _GRACE_SECONDS
    while reaper.is_alive():
        _signal_children(number)
        reaper.join(patience)
        number, patience = signal.SIGKILL, 0.05


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
