"""Keeps a reading whose cost depends on the machine within a small share of a core."""

import time
from collections.abc import Callable
from typing import TypeVar

from hangdog.sidecar.suspicion import NEVER

T = TypeVar("T")

SHARE = 0.001
_MOST_TICKS_SKIPPED = 4


class Pace:
    def __init__(self, tick: float) -> None:
        self._tick = tick
        self._next = NEVER

    def is_due(self, now: float) -> bool:
        return now >= self._next

    def run(self, now: float, reading: Callable[[], T]) -> T:
        before = time.thread_time()
        result = reading()
        pause = (time.thread_time() - before) / SHARE - self._tick / 2
        self._next = now + min(pause, _MOST_TICKS_SKIPPED * self._tick)
        return result
