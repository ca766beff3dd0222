"""Offers each line to the stack formats, keeping interleaved writers apart."""

from collections.abc import Callable

from hangdog.readers.lines import Line
from hangdog.readers.names import is_heading
from hangdog.readers.stacks.collector import Collector, Format
from hangdog.readers.stacks.dumps import Dump
from hangdog.readers.stacks.eustack import EuStack
from hangdog.readers.stacks.faulthandler import Faulthandler
from hangdog.readers.stacks.gdb import Gdb
from hangdog.readers.stacks.lldb import Lldb
from hangdog.readers.stacks.pyspy import PySpy
from hangdog.readers.stacks.pyspy_json import PySpyJson
from hangdog.readers.stacks.pystack import PyStack
from hangdog.readers.stacks.traceback import Traceback

# In order: the stricter form of two similar ones comes first.
FORMATS: tuple[type[Format], ...] = (
    *(EuStack, Gdb, Lldb, Faulthandler),
    *(PyStack, Traceback, PySpy, PySpyJson),
)
_HEADINGS = (r"ank.?\d{1,4}:?\n", "==> ")
PATTERNS = tuple(dict.fromkeys([*_HEADINGS, *(p for kind in FORMATS for p in kind.PATTERNS)]))
# Those that also match what a program logs without end. No other is ever skipped.
PATTERNS_OF_LOGS = (*_HEADINGS, *Traceback.PATTERNS, *(p for k in FORMATS for p in k.ALSO_IN_LOGS))

MAX_WRITERS = 20_000  # at one time; past that, the oldest is taken to have finished
_HEADING_REACH = 200  # lines between a heading and its stack, such as a debugger's greeting
_LINES_TO_WAIT = 20  # for each writer that is in the middle of something


class _Writer:
    def __init__(self, deliver: Callable[[Dump], None], line: Line) -> None:
        self.out = Collector(deliver, line)
        self.formats = [kind(self.out) for kind in FORMATS]
        self.busy: Format | None = None  # the one that wants the next line
        self.lines_read = 0  # that were part of a stack
        self._heading_line = 0

    def feed(self, line: Line) -> bool:
        text, busy = line.text.lstrip(), self.busy
        self.out.line = line
        if self.out.heading and (line.number or 0) > self._heading_line + _HEADING_REACH:
            self.out.heading = ""
        if busy and busy.feed(text):
            self.busy = busy if busy.wants_next else None
            return True
        for reader in self.formats if text else ():
            if reader is not busy and reader.feed(text):
                self.busy = reader if reader.wants_next else None
                return True
        self.busy = busy if busy and busy.wants_next else None
        if is_heading(text):
            self.out.heading, self._heading_line = text, line.number or 0
        return False

    def close(self) -> None:
        for reader in self.formats:
            reader.close()
        self.out.end()


class StackReader:
    def __init__(self, deliver: Callable[[Dump], None]) -> None:
        self.wants_next = False  # whether the next line matters even without a pattern in it
        self._deliver = deliver
        self._writers: dict[str, _Writer] = {}
        self._busy: set[str] = set()
        self._patience = 0
        self._opened: str | None = None  # the writer of the last line, if that was a stack's

    def feed(self, line: Line) -> None:
        writer = self._writer(line)
        if writer.feed(line):
            writer.lines_read += 1
            self._opened, self._patience = line.writer, _LINES_TO_WAIT * len(self._writers)
        else:
            self._opened, self._patience = None, self._patience - 1
        if writer.busy:
            self._busy.add(line.writer)
        else:
            self._busy.discard(line.writer)
        self.wants_next = bool(self._busy) and self._patience > 0

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

    def _writer(self, line: Line) -> _Writer:
        name, opened = line.writer, self._opened
        if opened and opened.startswith(f"{name} ") and self._writers[opened].lines_read == 1:
            # A logger marks only the first line of a message: the rest of it continues here.
            self._retire(name)
            self._writers[name] = self._writers.pop(opened)
            self._busy.discard(opened)
        if name not in self._writers:
            if len(self._writers) >= MAX_WRITERS:
                self._retire(next(iter(self._writers)))
            self._writers[name] = _Writer(self._deliver, line)
        return self._writers[name]

    def _retire(self, name: str) -> None:
        self._busy.discard(name)
        if writer := self._writers.pop(name, None):
            writer.close()
