"""Asks one source for readings, with never more than one question and one process in flight."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from hangdog.devices.child import Child, last_line
from hangdog.devices.reading import Reading
from hangdog.model.events import Event

# A slow answer is waited for across readings: the first call into a cold driver takes seconds.
GIVE_UP_SECONDS = 60.0


class Probe(ABC):
    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._name, self._command, self._environment = name, command, environment
        self._child: Child | None = None
        self._asked_at: float | None = None
        self._failure = "was not asked"
        self._late_events: list[Event] = []

    @abstractmethod
    def _ask(self, child: Child) -> None: ...

    @abstractmethod
    def _receive(self, child: Child, deadline: float) -> Reading | None:
        """The answer, or None if it has not come by the deadline."""

    def start(self) -> None:
        if self._asked_at is not None and not self._settle(self._asked_at):
            return
        if self._child and self._child.ended:
            if self._child.exit_code(patience=0) is None:
                self._failure = "is stuck in the driver and cannot be killed"
                return
            self._child = None
        try:
            self._child = self._child or Child(self._command, self._environment)
        except OSError as error:
            self._failure = f"could not be started: {error.strerror}"
            return
        self._asked_at = time.monotonic()
        self._ask(self._child)

    def finish(self, deadline: float) -> Reading:
        if self._child is None or self._asked_at is None:
            reading = Reading(gaps=[f"{self._name} {self._failure}"])
        elif answer := self._receive(self._child, deadline):
            reading, self._asked_at = answer, None
        else:
            # With no figure in it, the gap is the same in every sample and is reported once.
            reading = Reading(gaps=[f"{self._name} did not answer in time"])
        reading.events[:0], self._late_events = self._late_events, []
        return reading

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._asked_at = None

    def _settle(self, asked_at: float) -> bool:
        """Be done with the last question if we can. A late answer's figures are stale."""
        assert self._child
        if late := self._receive(self._child, deadline=0):
            self._late_events += late.events
            self._asked_at = None
        elif time.monotonic() - asked_at > GIVE_UP_SECONDS:
            self.close()
        return self._asked_at is None

    def _failed(self, child: Child) -> Reading:
        if child.overflowed:
            reason = "printed without end"
        else:
            reason = f"gave no readings (exit code {child.exit_code()})"
            if said := last_line(child.output):
                reason += f": {said}"
        child.kill()
        return Reading(gaps=[f"{self._name} {reason}"])
