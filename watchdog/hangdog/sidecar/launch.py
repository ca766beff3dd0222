"""Starts the server as a shell would have, beneath the process that watches it."""

import errno
import os
import signal
from collections.abc import Iterable, Sequence
from typing import NamedTuple, NoReturn

from hangdog.capture import procfs
from hangdog.prctl import PR_SET_PTRACER, prctl
from hangdog.render.plain import printable

_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


class Inheritance(NamedTuple):
    """What our own parent gave us, before Python and we changed it."""

    mask: Iterable[int]
    ignores_children: bool
    supervisor: int


def become(command: Sequence[str], given: Inheritance) -> NoReturn:
    # Under Yama, this lets py-spy and a restarted watcher read it too: they are no ancestors.
    prctl(PR_SET_PTRACER, given.supervisor)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these two
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if given.ignores_children:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, given.mask)
    environment = _environment(given.supervisor)
    try:
        try:
            os.execvpe(command[0], list(command), environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script with no #! line.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command], environment)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        os.write(2, f"hangdog: cannot run {printable(command[0])}: {reason}\n".encode())
        os._exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)


def _environment(supervisor: int) -> dict[bytes, bytes]:
    environment = dict(os.environb)
    # In the C locale Python sets LC_CTYPE for itself. The kernel still has what we were given.
    if original := procfs.read("/proc/self/environ"):
        pairs = (entry.partition(b"=") for entry in original.split(b"\0"))
        environment = {name: value for name, equals, value in pairs if name and equals}
    # systemd names the process that its sockets and its watchdog are meant for.
    for name in (b"LISTEN_PID", b"WATCHDOG_PID"):
        if environment.get(name) == b"%d" % supervisor:
            environment[name] = b"%d" % os.getpid()
    return environment


def let_go_of_streams() -> None:
    """A reader must see the end of a stream when the server closes it. Standard error stays."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):
        os.dup2(nowhere, descriptor)
    # The limit on descriptors can be a billion, and an old kernel would have us close each.
    highest = (
        max(map(int, os.listdir("/proc/self/fd"))) if os.path.exists("/proc/self") else nowhere
    )
    os.closerange(3, highest + 1)
