"""A file that the server touches as it works."""

import os
from collections.abc import Hashable

from hangdog.sidecar.suspicion import Observation, Progress, Suspicion


class Heartbeat:
    def __init__(self, path: str) -> None:
        self._path = path
        self._version: Hashable = None
        self._since: float | None = None
        self._progress = Progress()

    def sense(self, now: float, seen: Observation) -> None:
        try:
            status = os.stat(self._path)
        except OSError as error:
            seen.signals["heartbeat"] = f"{self._path}: {error.strerror}"
            self._since = None
            return
        # Only a change counts, never the file's age, so that the wall clock may jump.
        version = status.st_ino, status.st_mtime_ns, status.st_size
        if self._since is not None and version != self._version:
            self._progress = Progress(now, "the heartbeat file changes")
        if self._since is None or version != self._version:
            self._version, self._since = version, now
        seen.signals["heartbeat"] = None
        seen.advance(self._progress)
        # A file that we have never seen change may be one that an earlier run left.
        sure = bool(self._progress.sign) or not seen.starting
        phrase = "the heartbeat file does not change"
        if sure:
            seen.suspicions.append(Suspicion("heartbeat", self._since, True, phrase, True))
