"""Keeps a reading whose cost depends on the machine within a small share of a core."""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from hangdog.sidecar.suspicion import NEVER

T = TypeVar("T")

_BURST_TICKS = 30  # how many ticks' allowance may be saved up


class Pace:
    """Every `ticks` ticks, and sooner if a cheap hint has changed and there is CPU time for it.

    `allowance` is in seconds of CPU time for each tick.
    """

    def __init__(self, tick: float, ticks: int, allowance: float) -> None:
        self._tick, self._ticks, self._allowance = tick, ticks, allowance
        self._hint: Hashable = None
        self._last = self._paid_at = NEVER

    def has_waited(self, now: float, ticks: int) -> bool:
        return now - self._last > (ticks - 0.5) * self._tick

    def is_due(self, now: float, hint: Hashable) -> bool:
        affordable = self._paid_at - now < _BURST_TICKS * self._tick
        return self.has_waited(now, self._ticks) or (affordable and hint != self._hint)

    def run(self, now: float, hint: Hashable, reading: Callable[[], T]) -> T:
        before = time.thread_time()
        result = reading()
        owed = (time.thread_time() - before) / self._allowance * self._tick
        self._paid_at = min(max(now, self._paid_at), now + _BURST_TICKS * self._tick) + owed
        self._last, self._hint = now, hint
        return result
