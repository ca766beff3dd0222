"""Asks again and again whether the user's server works, with one question in flight at most."""

import contextlib
import time
from collections.abc import Mapping

from hangdog.errors import HangdogError
from hangdog.sidecar.fetch import Request
from repro.regression.kept import Kept
from repro.regression.settings import is_url

_PAUSE_SECONDS = 0.2
_POLL_SECONDS = 0.02
_ANSWER_SECONDS = 5.0  # with no server there, a probe fails at once or retries for ever
_CANNOT_RUN = (126, 127)  # the shell's exit codes


class Probe:
    """`probe` is a URL that must answer 200, or a shell command that must exit with 0."""

    def __init__(self, probe: str, variables: Mapping[str, str], patience: float) -> None:
        self._failures = 0
        self._probe, self._variables, self._patience = probe, variables, patience
        self._asking: Request | Kept | None = None
        self._resources = contextlib.ExitStack()
        self._next = 0.0

    def has_succeeded(self) -> bool:
        """Never waits for an answer."""
        if self._asking is None:
            if time.monotonic() >= self._next:
                self._asking = self._ask()
            return False
        if isinstance(self._asking, Kept):
            status = self._asking.exit_status(0)
            if status in _CANNOT_RUN:
                raise HangdogError(
                    f"the probe cannot be run: {self._asking.last_output()}",
                    "Give a shell command, or a URL that starts with http:// or https://.",
                )
            ended, succeeded = status is not None, status == 0
        else:
            answer = self._asking.answer()
            ended, succeeded = answer is not None, bool(answer and not answer.fault)
        if ended:
            self.close()
            self._failures += not succeeded
            self._next = time.monotonic() + _PAUSE_SECONDS
        return succeeded

    def succeeds_now(self) -> bool:
        """Waits for the question in flight, if there is one, and for a new one."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        enough = self._failures + 1 + (self._asking is not None)
        while self._failures < enough and time.monotonic() < deadline:
            if self.has_succeeded():
                return True
            time.sleep(_POLL_SECONDS)
        return False

    def close(self) -> None:
        self._asking = None
        self._resources.close()

    def _ask(self) -> Request | Kept:
        if is_url(self._probe):
            return Request(time.monotonic(), self._probe, self._patience, linger=0)
        return self._resources.enter_context(Kept(self._probe, self._variables))
