"""Runs what may block for ever, such as a read from a dead mount, where it can be left behind."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._done = threading.Event()
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=(work,), name="capture", daemon=True).start()

    def wait(self, deadline: float = 0) -> bool:
        """Whether it has ended by that monotonic time."""
        return self._done.wait(max(0, deadline - time.monotonic()))

    def result(self) -> T:
        """Of a job that has ended. Raises what the work raised."""
        if self._error:
            raise self._error
        return self._result

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except Exception as error:
            self._error = error
        finally:
            self._done.set()
