"""Streams a text through the stack readers and the log readers."""

from collections.abc import Callable, Iterable

from hangdog.model.events import Event
from hangdog.readers.blocks import blocks
from hangdog.readers.lines import Line
from hangdog.readers.logs import LogReader
from hangdog.readers.prefixes import parse_line
from hangdog.readers.search import FLOOD, Search
from hangdog.readers.stacks.dumps import Dump
from hangdog.readers.stacks.reader import StackReader
from hangdog.readers.wraps import JOINED

LINE_BYTES = 64 << 10  # how much of a line is read
_LINES_IN_A_FLOOD = 50
_LINES_ABOVE = 4  # of a stack, which may say whose it is


class TextReader:
    """`origin` has the file's name, and the rank and host of lines that name none."""

    def __init__(self, origin: Line, deliver: Callable[[Dump], None]) -> None:
        self._cut_lines = 0
        self._origin = origin
        self._logs, self._stacks = LogReader(), StackReader(deliver)
        self._search = Search()
        self._log_hits: list[int] = []  # the offsets still ahead, the nearest last
        self._allowance = 0  # of lines that hold no keyword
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

    def gaps(self) -> list[str]:
        cut = f"{self._cut_lines} long lines were read only to their first {LINE_BYTES >> 10} KB"
        flood = (
            f"a message repeats more than {FLOOD:,} times, and from there on only its last "
            "occurrence in each megabyte was read. Counts are too low."
        )
        gaps = [cut] * bool(self._cut_lines) + [flood] * self._search.flooded
        return [f"{self._origin.source}: {gap}" for gap in gaps]

    def _read_block(self, block: bytes) -> None:
        self._block, self._position = block, 0
        self._flat = flat = block.replace(b"\r", b"\n")
        hits = self._search.hits(flat)
        # In a flood, every line follows some message, so readers cannot have all that they ask for.
        self._allowance = _LINES_IN_A_FLOOD if any(hit.floods for hit in hits) else len(block)
        self._log_hits = [hit.offset for hit in reversed(hits) if not hit.is_stack]
        self._follow()
        for offset, is_stack, floods in hits:
            if offset < self._position:
                continue
            self._allowance += 0 if floods or is_stack else _LINES_IN_A_FLOOD
            start = above = flat.rfind(b"\n", self._position, offset) + 1 or self._position
            for _ in range(_LINES_ABOVE if is_stack else 0):
                if above > self._position:
                    above = flat.rfind(b"\n", self._position, above - 1) + 1 or self._position
            self._skip_to(above)
            while self._position <= start:
                self._read_line()
            self._follow()
        self._skip_to(len(block))

    def _follow(self) -> None:
        while self._stacks.wants_next or self._logs.wants_next:
            if self._position >= len(self._block) or self._allowance <= 0:
                return
            self._allowance -= 1
            self._read_line()

    def _skip_to(self, position: int) -> None:
        if position > self._position:
            self._number += self._block.count(b"\n", self._position, position)
            self._position = position

    def _read_line(self) -> None:
        start, origin = self._position, self._origin
        end = self._flat.index(b"\n", start)
        self._cut_lines += end - start > LINE_BYTES
        raw = self._flat[start : min(end, start + LINE_BYTES)].decode(errors="replace")
        line = parse_line(raw, origin.source, self._number)
        self._position = end + 1
        self._number += self._block[end] == 10
        if raw == JOINED:
            return
        line.host = line.host or origin.host
        line.rank = origin.rank if line.rank is None else line.rank
        self._stacks.feed(line)
        has_keyword = False
        while self._log_hits and self._log_hits[-1] <= end:
            self._log_hits.pop()
            has_keyword = True
        if has_keyword or self._logs.wants_next:
            self._logs.feed(line)
