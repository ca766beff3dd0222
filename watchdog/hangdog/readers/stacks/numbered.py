"""Sorts the numbered frames of gdb, lldb and eu-stack into threads, with or without headers."""

import re

from hangdog.model.threads import Frame
from hangdog.readers.stacks.collector import MAX_FRAMES, Collector
from hangdog.readers.stacks.dumps import Stack

# The arguments of glibc's and libstdc++'s locks, and how they look in a join.
_LOCK = re.compile(
    r"[( ]_{0,2}(?:mutex|rwlock|futex|once_control)=(?:\w+@entry=)?0x([\da-f]{1,16})\b"
)
_EXPECTED = re.compile(r"[( ]expected=(?:expected@entry=)?(\d{1,9})\b")
_LOCKING = re.compile(r"pthread_(?:mutex|rwlock|once)|lll_(?:mutex_)?lock|gthread_mutex_lock")
_TOP = 8  # a wait's own frames are among these


class Numbered:
    def __init__(self, out: Collector, tool: str) -> None:
        self._out, self._tool = out, tool
        self._stack: Stack | None = None
        self._frames: dict[int, Frame] = {}  # of that stack, by number
        self._last = -1
        self._listed = False  # it has frames that a backtrace gave

    def add(self, number: int, frame: Frame, arguments: str = "", stray: bool = False) -> None:
        """A stray frame is one that `up`, `down` or `frame` printed."""
        stack = self._out.current(self._tool)
        if stack is not self._stack:
            if stray and stack.frames:
                return
            self._start(stack)
        elif stray and (self._listed or number <= self._last):
            return
        elif number <= self._last:
            if number and self._frames.get(number) == frame:
                return  # a stray one too, with its command left out
            # The count went back: that is another thread, unless only a glimpse came before.
            glimpse = len(stack.frames) == 1 and (self._last > 0 or stack.frames[0] == frame)
            stack = self._out.thread(self._tool) if self._listed and not glimpse else stack
            self._start(stack)
        self._listed = self._listed or not stray
        if len(stack.frames) < MAX_FRAMES:
            self._append(stack, number, frame, arguments)

    def forget(self) -> None:
        """A thread was selected: the next backtrace is its own, even if it has had one."""
        self._stack = None

    def _start(self, stack: Stack) -> None:
        stack.frames, stack.truncated = [], None
        self._stack, self._frames, self._last, self._listed = stack, {}, -1, False

    def _append(self, stack: Stack, number: int, frame: Frame, arguments: str) -> None:
        if number and not stack.frames:
            stack.truncated = f"the text starts at frame #{number}"
        self._frames[number], self._last = frame, number
        stack.frames.append(frame)
        if arguments and number < _TOP:
            _read_arguments(stack, frame.function or "", arguments)


def _read_arguments(stack: Stack, function: str, arguments: str) -> None:
    """Only a lock's address and a joined thread's id are kept: other values may be secrets."""
    if _LOCKING.search(function) and (lock := _LOCK.search(arguments)):
        stack.lock = int(lock[1], 16) or stack.lock
    elif "futex" in function and (expected := _EXPECTED.search(arguments)):
        stack.joins = stack.joins or int(expected[1])
