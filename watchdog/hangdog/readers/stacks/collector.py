"""Gathers one writer's stacks into dumps. The formats say what they saw; this keeps the order."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from hangdog.errors import HangdogError
from hangdog.readers.lines import Line
from hangdog.readers.names import host_in_name, rank_in_name
from hangdog.readers.stacks.dumps import Dump, Stack
from hangdog.secrets import mask_command

MAX_FRAMES = 10_000  # of one thread; the rest are left out
MAX_THREADS = 100_000  # of one dump


class Collector:
    def __init__(self, deliver: Callable[[Dump], None], line: Line) -> None:
        self.line = line  # the one being read
        self.heading = ""  # a remark above it, such as "rank 3:"
        self.dump: Dump | None = None
        self.stack: Stack | None = None
        self._deliver = deliver
        self._labels: dict[str, Stack] = {}
        self._rank: int | None = None  # from the last heading

    def begin(self, tool: str, pid: int | None = None, command: str = "") -> Dump:
        """Start on another process, or on another look at the same one."""
        self.end()
        line = self.line
        host = line.host or host_in_name(self.heading)
        self.dump = Dump(
            tool, line.source, line.writer, line.time, pid or line.pid, host, line.rank
        )
        self.dump.command = mask_command(command[:4096].split())
        self._take_heading()
        return self.dump

    def end(self) -> None:
        dump, self.dump, self.stack, self._labels, self._rank = self.dump, None, None, {}, None
        if dump and dump.stacks:
            self._deliver(dump)

    def reading(self, tool: str) -> Dump | None:
        return self.dump if self.dump and self.dump.tool == tool else None

    def known(self, tool: str, label: str) -> Stack | None:
        return self._labels.get(label) if self.reading(tool) else None

    def thread(self, tool: str, label: str | None = None, tid: int | None = None) -> Stack:
        """Start on a thread. One that was read before shows that another dump has begun."""
        dump = self.reading(tool)
        if not dump or label in self._labels:
            dump = self.begin(tool)
        elif not label:
            self._rank = None
        if len(dump.stacks) >= MAX_THREADS:
            raise HangdogError(f"one dump in it has more than {MAX_THREADS:,} threads")
        self._take_heading()
        self.stack = Stack(label, tid, rank=self._rank)
        if label:
            self._labels[label] = self.stack
            self.stack.pthread = int(label, 16) if label.startswith("0x") else None
        dump.stacks.append(self.stack)
        return self.stack

    def current(self, tool: str) -> Stack:
        """The thread that a frame belongs to, which need not have had a header."""
        return self.stack if self.stack and self.reading(tool) else self.thread(tool)

    def _take_heading(self) -> None:
        if self.heading and (rank := rank_in_name(self.heading)) is not None:
            self._rank = rank
        self.heading = ""


class Format(ABC):
    """Reads one tool's output for one writer, a line at a time."""

    # Regular expressions, one of which is in every line that it needs to see unasked. Keep them
    # plain: all are compiled together at each start, and a few of `\S+` make that ten times slower.
    PATTERNS: ClassVar[tuple[str, ...]]
    ALSO_IN_LOGS: ClassVar[tuple[str, ...]] = ()  # those of them that ordinary output matches too

    def __init__(self, out: Collector) -> None:
        self.out = out
        self.wants_next = False  # the next line matters, whatever it holds

    @abstractmethod
    def feed(self, text: str) -> bool:
        """Read a line with no indentation. True if it was this tool's."""

    def close(self) -> None:
        """No more lines will come."""
        self.wants_next = False
