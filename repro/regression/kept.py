"""A shell command under a keeper, from its start to the certainty that it is gone."""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Mapping

from hangdog.errors import HangdogError
from repro.aftermath import EXIT_SECONDS, last_lines

_TAIL_BYTES = 1000
_MOST_OUTPUT_BYTES = 64 << 20  # a command that logs in a loop must not fill the disk


class Kept:
    """A context manager. Leaving it raises HangdogError if a process will not die."""

    def __init__(self, command: str, variables: Mapping[str, str]) -> None:
        self._status: int | None = None
        with contextlib.ExitStack() as stack:
            self._output = stack.enter_context(tempfile.TemporaryFile("a+b"))
            ours, theirs = os.pipe()
            self._news = stack.enter_context(open(ours, "rb", buffering=0))
            with open(theirs, "wb"):
                arguments = [str(os.getpid()), str(theirs), command]
                self._keeper = subprocess.Popen(
                    [sys.executable, "-m", "repro.regression.keeper", *arguments],
                    env={**os.environ, **variables},
                    stdin=subprocess.PIPE,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs],
                    start_new_session=True,  # a signal to our group must leave it to clean up
                )
            stack.callback(self._end)
            self.keeper_pid = self._keeper.pid
            self._next_number()  # the command has started
            self._resources = stack.pop_all()

    def exit_status(self, timeout: float) -> int | None:
        """The shell's, or None if it still runs."""
        if self._status is None and self._has_news(timeout):
            self._status = self._next_number()
        return self._status

    def is_gone(self, timeout: float) -> bool:
        """Whether the shell has ended, and all that it left in the background too."""
        return self._status is not None and self._has_news(timeout)

    def last_output(self) -> str:
        return last_lines(self._output, _TAIL_BYTES)

    def __enter__(self) -> "Kept":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _has_news(self, timeout: float) -> bool:
        if os.fstat(self._output.fileno()).st_size > _MOST_OUTPUT_BYTES:
            self._output.truncate(0)
        return bool(select.select([self._news], [], [], timeout)[0])

    def _next_number(self) -> int:
        if not (line := self._news.readline()):
            raise HangdogError(f"the process that keeps the command died: {self.last_output()}")
        return int(line)

    def _end(self) -> None:
        try:
            self._keeper.communicate(timeout=EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise HangdogError(
                "a process of the command outlived SIGKILL: it is stuck in a driver, or another "
                "user's",
                f"`hangdog dump {self._keeper.pid}` shows where.",
            ) from None
