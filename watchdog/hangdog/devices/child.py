"""A process that may block for ever: we never wait for it, and it never outlives us."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO

_REAP_SECONDS = 0.2
_CHUNK = 1 << 16


class Child:
    """What it prints gathers in `output`, until that passes `limit` bytes."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        limit: int = 1 << 20,
        errors: IO[bytes] | int = subprocess.STDOUT,
        when_we_die: int = signal.SIGKILL,
    ) -> None:
        self.output = bytearray()
        self.ended = False  # no more output will come
        self._limit = limit
        lifeline, kept = os.pipe()
        self._lifeline = open(kept, "wb", buffering=0)  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
                pass_fds=[lifeline],
                start_new_session=True,
            )
            _signal_group_on_hangup(lifeline, self._process.pid, when_we_die)
        finally:
            os.close(lifeline)
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout

    def send(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next read tells how it ended
            self._stdin.write(data)

    def close_input(self) -> None:
        self._stdin.close()

    def read(self, deadline: float, enough: Callable[[bytearray], object] | None = None) -> bool:
        """Gather output until it ends or is `enough`. False if the deadline comes first."""
        poller = select.poll()
        if not self.ended:
            poller.register(self._stdout, select.POLLIN)
        while not self.ended and not (enough and enough(self.output)):
            if not poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
                return False
            chunk = os.read(self._stdout.fileno(), _CHUNK)
            self.output += chunk
            self.ended = not chunk or self.overflowed
        return True

    @property
    def overflowed(self) -> bool:
        return len(self.output) > self._limit

    def exit_code(self, patience: float = _REAP_SECONDS) -> int | None:
        """None while it lives, which a process stuck in a driver may do even after a kill."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(patience)
        return None

    def signal(self, number: int) -> None:
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def kill(self) -> None:
        """End it and whatever it started."""
        self.signal(signal.SIGKILL)
        self.ended = True
        for pipe in (self._lifeline, self._stdin, self._stdout):
            pipe.close()
        self.exit_code()


def _signal_group_on_hangup(reader: int, leader: int, number: int) -> None:
    """Have the kernel signal the group when the pipe's other end closes, as it does when we die.

    PR_SET_PDEATHSIG would miss grandchildren, and fire when the thread that started it ends.
    """
    fcntl.fcntl(reader, fcntl.F_SETSIG, number)
    with contextlib.suppress(ProcessLookupError):
        fcntl.fcntl(reader, fcntl.F_SETOWN, -leader)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)


def last_line(output: bytes | bytearray) -> str:
    """Where programs put their reason for failing."""
    return output.decode(errors="replace").strip().rpartition("\n")[2][:200]
