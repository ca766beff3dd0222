"""Runs what may block for ever, such as a read from a dead mount, where it can be left behind."""

import _thread
import time
from collections.abc import Callable


class Job:
    """A thread that nothing joins, not even our exit."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.error: Exception | None = None
        self._running = _thread.allocate_lock()
        self._running.acquire()
        _thread.start_new_thread(self._run, (work,))

    def wait(self, deadline: float = 0) -> bool:
        """Whether it has ended by that monotonic time."""
        ended = self._running.acquire(timeout=max(0, deadline - time.monotonic()))
        if ended:
            self._running.release()
        return ended

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self.error = error
        finally:
            self._running.release()
