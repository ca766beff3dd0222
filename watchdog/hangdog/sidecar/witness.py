"""Tells a signal that was sent to our whole process group from one that was sent to us alone.

The server is in the group, so it already has the first kind, and a second SIGINT or SIGTERM makes
many servers give up their clean shutdown. The kernel does not say how a signal was addressed. But
a process in the group that blocks every signal shows those that it was sent as pending.
"""

import contextlib
import os
import signal

from hangdog.capture import procfs


class Witness:
    """It is a `cat` that reads a pipe of ours. With none on PATH, it has seen nothing."""

    def __init__(self) -> None:
        self._seen = 0  # a bit for each signal, from witnesses that have been replaced
        self._pid, self._pipe = _start()

    def saw(self, number: int) -> bool:
        if self._pending():
            # Nobody else can clear its pending signals.
            successor = _start()
            self._seen |= self._pending()
            self.close()
            self._pid, self._pipe = successor
        bit = 1 << number - 1
        seen, self._seen = self._seen & bit, self._seen & ~bit
        return bool(seen)

    def close(self) -> None:
        os.close(self._pipe)

    def forget(self, pid: int) -> None:
        """That child has been reaped, and its pid may become another's."""
        self._pid = None if pid == self._pid else self._pid

    def _pending(self) -> int:
        return (self._pid and procfs.number(f"/proc/{self._pid}/status", "ShdPnd", 16)) or 0


def _start() -> tuple[int | None, int]:
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, reader, 0), (os.POSIX_SPAWN_CLOSE, 2)]
    pid = None
    with contextlib.suppress(OSError):
        pid = os.posix_spawnp(
            "cat", ["cat"], {}, file_actions=actions, setsigmask=signal.valid_signals()
        )
    os.close(reader)
    return pid, writer
