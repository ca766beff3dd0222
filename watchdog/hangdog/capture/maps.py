"""A process's mappings, in address order."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Sequence

from hangdog.capture.view import Mapping


class Maps:
    """Parses only the lines that are asked for: each thread's stack adds two."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self._lines = text.split(b"\n")[:-1]
        self._parsed: dict[int, Mapping] = {}
        self._ends: array[int] | None = None

    @classmethod
    def of(cls, mappings: Sequence[Mapping]) -> "Maps":
        lines = (
            f"{m.start:x}-{m.end:x} {m.permissions} {m.offset:x} {m.device} {m.inode} "
            + m.path.replace("\n", r"\012")
            + "\n"
            for m in mappings
        )
        return cls("".join(lines).encode())

    @property
    def ends(self) -> "array[int]":
        if self._ends is None:
            found = re.findall(rb"(?m)^\w+-(\w+)", self.text)
            self._ends = array("Q", [int(end, 16) for end in found])
        return self._ends

    def at(self, address: int) -> Mapping | None:
        index = bisect_right(self.ends, address)
        if index < len(self._lines) and (mapping := self._mapping(index)).start <= address:
            return mapping
        return None

    def code(self) -> list[tuple[Mapping, Mapping | None]]:
        """Each executable mapping, with the one that holds its file's headers."""
        indexes = [i for i, line in enumerate(self._lines) if b"xp " in line or b"xs " in line]
        return [
            (mapping, self._first_of(index))
            for index in indexes
            if "x" in (mapping := self._mapping(index)).permissions
        ]

    def _first_of(self, index: int) -> Mapping | None:
        code = self._mapping(index)
        if not code.path.startswith("/"):
            # The vdso, which gVisor leaves nameless.
            return code if code.permissions == "r-xp" else None
        first = None
        # lld maps a small file's first page once for each segment, so go on to the earliest.
        for earlier in map(self._mapping, range(index, max(index - 16, -1), -1)):
            same_file = (earlier.inode, earlier.path) == (code.inode, code.path)
            if first and not (same_file and earlier.offset == 0 and earlier.end == first.start):
                break
            if same_file and earlier.offset == 0:
                first = earlier
        return first

    def _mapping(self, index: int) -> Mapping:
        if index not in self._parsed:
            line = self._lines[index].decode(errors="backslashreplace")
            span, permissions, offset, device, inode, *path = line.split(None, 5)
            start, _, end = span.partition("-")
            self._parsed[index] = Mapping(
                int(start, 16),
                int(end, 16),
                permissions,
                int(offset, 16),
                device,
                int(inode),
                "".join(path),
            )
        return self._parsed[index]
