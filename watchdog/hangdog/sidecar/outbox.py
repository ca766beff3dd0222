"""Hands things to a receiver that may be slow or dead, without ever waiting for it."""

import threading
from collections import deque
from collections.abc import Callable

_MOST_WAITING = 64


class Outbox:
    """When it is full, the oldest item is lost."""

    def __init__(self, deliver: Callable[[bytes], None]) -> None:
        self._deliver = deliver
        self._items: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._busy = False
        threading.Thread(target=self._run, daemon=True).start()

    def put(self, item: bytes) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify_all()

    def drain(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not (self._items or self._busy), timeout)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._items)
                item, self._busy = self._items.popleft(), True
            self._deliver(item)
