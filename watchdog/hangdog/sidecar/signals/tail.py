"""Follows a file through rotation and truncation. Never a pipe: reading one steals its lines."""

import os
import stat

MOST_BYTES = 256 << 10  # a tick; of a flood, the end is read
_LONGEST_LINE = 8 << 10
_MARK = 64


class Tail:
    def __init__(self, path: str) -> None:
        self.path = path
        self.fault: str | None = None
        self._descriptor = -1
        self._identity: tuple[int, int] | None = None
        self._offset = 0
        self._mark = b""  # the last bytes read, which tell a file that was emptied and refilled
        self._partial = b""

    def read(self) -> str:
        """The lines that are new and whole. A progress bar's line ends when the next begins."""
        data = b""
        try:
            data = self._new_bytes()
            if self._reopen():
                data += b"\n" + self._new_bytes()
        except OSError as error:
            self.fault = f"{self.path}: {error.strerror}"
        whole, _, partial = (self._partial + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._partial = partial[:_LONGEST_LINE]
        # Or when it has been drawn in full, since the next may be minutes away.
        if data and partial.rstrip().endswith((b"it]", b"/s]")):
            whole, self._partial = whole + b"\n" + self._partial, b""
        return whole.decode(errors="replace")

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

    def _reopen(self) -> bool:
        status = os.stat(self.path)
        if not stat.S_ISREG(status.st_mode):
            self.fault = f"{self.path} is no regular file"
            return False
        self.fault = None
        if (status.st_dev, status.st_ino) == self._identity:
            return False
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self.close()
        self._descriptor, self._identity = descriptor, (status.st_dev, status.st_ino)
        self._offset, self._mark = 0, b""
        return True

    def _new_bytes(self) -> bytes:
        # By position, which a pipe refuses, even one that has taken the file's place just now.
        if self._descriptor < 0:
            return b""
        if (
            os.pread(self._descriptor, len(self._mark), self._offset - len(self._mark))
            != self._mark
        ):
            self._offset, self._mark = 0, b""
        start = max(self._offset, os.fstat(self._descriptor).st_size - MOST_BYTES)
        data = os.pread(self._descriptor, MOST_BYTES, start)
        if data:
            self._offset, self._mark = start + len(data), data[-_MARK:]
        return data
