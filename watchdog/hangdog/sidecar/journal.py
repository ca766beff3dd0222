"""Our log: one JSON object a line."""

import contextlib
import json
import os
import select
import time
from typing import Literal

from hangdog.sidecar.outbox import Outbox

Level = Literal["info", "warning", "error"]
LINE_START = '{"logger": "hangdog", '


def entry(level: Level, event: str, **fields: object) -> bytes:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    head = {"logger": "hangdog", "time": now, "level": level, "event": event}
    return json.dumps(head | fields).encode() + b"\n"


class Journal:
    """A reader that has stopped reading costs lines, and never holds up the watching."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._outbox = Outbox(self._write)

    def say(self, level: Level, event: str, **fields: object) -> None:
        self._outbox.put(entry(level, event, **fields))

    def drain(self, timeout: float) -> None:
        self._outbox.drain(timeout)

    def _write(self, line: bytes) -> None:
        with contextlib.suppress(OSError):
            while line:
                try:
                    line = line[os.write(self._descriptor, line) :]
                except BlockingIOError:  # a server that shares the pipe may have made it so
                    select.select([], [self._descriptor], [])
