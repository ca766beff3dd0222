"""Work that may block for ever, in a thread that nothing joins, and its result."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    def __init__(self, work: Callable[[], T], then: Callable[[], None] = lambda: None) -> None:
        """`then` is called once `wait` would say that the work has ended."""
        self.error: Exception | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._run, args=(work, then), daemon=True).start()

    def wait(self, deadline: float = 0) -> bool:
        """Whether it has ended by that monotonic time."""
        return self._ended.is_set() or self._ended.wait(max(0, deadline - time.monotonic()))

    def result(self) -> T:
        """Once it has ended. Raises what the work raised."""
        if self.error:
            raise self.error
        return self._result

    def _run(self, work: Callable[[], T], then: Callable[[], None]) -> None:
        try:
            self._result = work()
        except Exception as error:
            self.error = error
        self._ended.set()
        then()
