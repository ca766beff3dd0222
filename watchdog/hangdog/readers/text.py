"""Streams a text through the stack readers and the log readers."""

from collections.abc import Callable, Iterable

from hangdog.model.events import Event
from hangdog.readers.blocks import blocks
from hangdog.readers.lines import Line
from hangdog.readers.logs import LogReader
from hangdog.readers.prefixes import parse_line
from hangdog.readers.search import STACK, hits
from hangdog.readers.stacks.dumps import Dump
from hangdog.readers.stacks.reader import StackReader
from hangdog.readers.wraps import JOINED

LINE_BYTES = 64 << 10  # how much of a line is read
_LINES_ABOVE = 4  # of a stack, which may say whose it is


class TextReader:
    """`origin` has the file's name, and the rank and host of lines that name none."""

    def __init__(self, origin: Line, deliver: Callable[[Dump], None]) -> None:
        self.cut_lines = 0
        self._origin = origin
        self._logs, self._stacks = LogReader(), StackReader(deliver)
        self._block = self._flat = b""  # the second with carriage returns as newlines
        self._position = 0  # of the first line that is neither read nor skipped
        self._number = 1  # of that line

    def read(self, chunks: Iterable[bytes]) -> None:
        try:
            for block in blocks(chunks):
                self._read_block(block)
        finally:
            self._stacks.close()

    def events(self) -> list[Event]:
        return self._logs.events()

    def _read_block(self, block: bytes) -> None:
        self._block, self._position = block, 0
        self._flat = flat = block.replace(b"\r", b"\n")
        found = hits(flat)
        self._follow()
        for offset, kind in found:
            if offset < self._position:
                continue
            start = above = flat.rfind(b"\n", self._position, offset) + 1 or self._position
            for _ in range(_LINES_ABOVE if kind == STACK else 0):
                if above > self._position:
                    above = flat.rfind(b"\n", self._position, above - 1) + 1 or self._position
            self._skip_to(above)
            while self._position <= start:
                self._read_line()
            self._follow()
        self._skip_to(len(block))

    def _follow(self) -> None:
        size = len(self._block)
        while (self._stacks.wants_next or self._logs.wants_next) and self._position < size:
            self._read_line()

    def _skip_to(self, position: int) -> None:
        if position > self._position:
            self._number += self._block.count(b"\n", self._position, position)
            self._position = position

    def _read_line(self) -> None:
        start, origin = self._position, self._origin
        end = self._flat.index(b"\n", start)
        self.cut_lines += end - start > LINE_BYTES
        raw = self._flat[start : min(end, start + LINE_BYTES)].decode(errors="replace")
        line = parse_line(raw, origin.source, self._number)
        self._position = end + 1
        self._number += self._block[end] == 10
        if raw == JOINED:
            return
        line.host = line.host or origin.host
        line.rank = origin.rank if line.rank is None else line.rank
        self._stacks.feed(line)
        self._logs.feed(line)
