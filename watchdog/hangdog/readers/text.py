"""Streams a text through the stack readers and the log readers."""

from collections import deque
from collections.abc import Iterable, Iterator

from hangdog.errors import HangdogError
from hangdog.model.events import Event
from hangdog.readers.blocks import blocks
from hangdog.readers.lines import Line
from hangdog.readers.logs import LogReader
from hangdog.readers.prefixes import parse_line
from hangdog.readers.search import Hit, Search, has_dump
from hangdog.readers.stacks.dumps import Dump
from hangdog.readers.stacks.job import Job
from hangdog.readers.stacks.reader import StackReader
from hangdog.readers.wraps import JOINED

LINE_BYTES = 64 << 10  # how much of a line is read
# Once later dumps have replaced this many threads, only the file's last dumps are read.
MOST_REPLACED = 5_000
_LAST_BLOCKS = 2  # are read in full, even in a flood: a failure shows at the end
_FEWEST_KEPT, _MOST_KEPT = 4, 32  # blocks with those last dumps
_LINES_AFTER_A_MESSAGE = 50
_LINES_AFTER_A_HEADER = 1_000
_LINES_ABOVE = 4  # of a stack, which may say whose it is

_FLOOD = (
    "a message repeats thousands of times, so only its last occurrence in each megabyte was read, "
    "except at the start and the end. Counts are too low."
)
_MANY_DUMPS = "it has very many dumps of the same processes, and those in the middle were not read"


class TextReader:
    """`origin` has the file's name, and the rank and host of lines that name none."""

    def __init__(self, origin: Line, job: Job) -> None:
        self._origin, self._job = origin, job
        self._logs, self._stacks = LogReader(), StackReader(job.add)
        self._search = Search()
        self._cut_lines = 0
        self._flooded = False
        self._replaced_before = job.replaced
        self._blocks_read = 0
        self._kept: deque[bytes] | None = None  # blocks whose dumps wait for the file's end
        self._log_hits: list[int] = []  # the offsets still ahead, the nearest last
        self._allowance = 0  # of lines that hold no keyword
        self._block = self._flat = b""  # the second with carriage returns as newlines
        self._position = 0  # of the first line that is neither read nor skipped
        self._number = 1  # of that line

    def read(self, chunks: Iterable[bytes]) -> None:
        try:
            for block, near_end in _marking_the_end(blocks(chunks)):
                if near_end:
                    self._search.floods.clear()
                else:
                    self._search.note_floods(self._logs.processes())
                self._read_block(block)
        finally:
            self._stacks.close()
            self._read_kept_dumps()

    def events(self) -> list[Event]:
        return self._logs.events()

    def gaps(self) -> list[str]:
        cut = f"{self._cut_lines} long lines were read only to their first {LINE_BYTES >> 10} KB"
        gaps = {cut: self._cut_lines, _FLOOD: self._flooded, _MANY_DUMPS: self._kept is not None}
        return [f"{self._origin.source}: {gap}" for gap, applies in gaps.items() if applies]

    def _read_block(self, block: bytes) -> None:
        self._start(block)
        self._flooded |= bool(self._search.floods)
        if self._kept is None and self._job.replaced - self._replaced_before > MOST_REPLACED:
            # Several rounds of dumps have been read by now, so a quarter holds a whole one.
            self._kept = deque(maxlen=min(_MOST_KEPT, max(_FEWEST_KEPT, self._blocks_read // 4)))
            self._stacks = StackReader(lambda _: None)
        self._blocks_read += 1
        hits = self._search.log_hits(self._flat)
        self._log_hits = [hit[0] for hit in reversed(hits)]
        if self._kept is None:
            hits = sorted(hits + self._search.stack_hits(self._flat))
        elif has_dump(self._flat):
            self._kept.append(block)
        self._visit(hits)

    def _read_kept_dumps(self) -> None:
        if not self._kept:
            return
        begun: set[str] = set()

        def deliver(dump: Dump) -> None:
            if dump.writer in begun:  # each writer's first has lost its start
                self._job.add(dump)
            begun.add(dump.writer)

        logs, self._logs, self._stacks = self._logs, LogReader(), StackReader(deliver)
        try:
            for block in self._kept:
                self._start(block)
                self._visit(sorted(self._search.stack_hits(self._flat)))
        finally:
            self._logs = logs
            self._stacks.close()

    def _start(self, block: bytes) -> None:
        self._block, self._flat = block, block.replace(b"\r", b"\n")
        self._position, self._log_hits = 0, []

    def _visit(self, hits: list[Hit]) -> None:
        flat, floods = self._flat, self._search.floods
        # In a flood, every line follows some message, so readers cannot have all that they ask for.
        self._allowance = _LINES_AFTER_A_MESSAGE if floods else len(flat)
        self._follow()
        for offset, is_stack, pattern in hits:
            if offset < self._position:
                continue
            if is_stack:
                self._search.count_stack_hit(pattern)
            if (is_stack, pattern) not in floods:
                self._allowance += _LINES_AFTER_A_HEADER if is_stack else _LINES_AFTER_A_MESSAGE
            start = above = flat.rfind(b"\n", self._position, offset) + 1 or self._position
            for _ in range(_LINES_ABOVE if is_stack else 0):
                if above == self._position:
                    break
                above = flat.rfind(b"\n", self._position, above - 1) + 1 or self._position
            self._skip_to(above)
            while self._position <= start:
                self._read_line()
            self._follow()
        self._skip_to(len(flat))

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


def _marking_the_end(stream: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """A file that turns out to be damaged ends there, and what came before is still read."""
    ahead: deque[bytes] = deque()
    damage = None
    try:
        for block in stream:
            ahead.append(block)
            if len(ahead) > _LAST_BLOCKS:
                yield ahead.popleft(), False
    except (HangdogError, OSError) as error:
        damage = error
    yield from ((block, True) for block in ahead)
    if damage:
        raise damage
