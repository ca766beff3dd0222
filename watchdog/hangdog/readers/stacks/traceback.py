"""Python tracebacks that show where a program stood.

Those are the ones of a Ctrl-C, of gdb's `py-bt`, and of a tool that lists every thread. Any other
exception's traceback shows where a program has been, and the log readers deal with its message.
"""

import re

from hangdog.model.threads import PythonFrame
from hangdog.readers.stacks import gdb
from hangdog.readers.stacks.collector import MAX_FRAMES, Collector, Format
from hangdog.readers.stacks.frames import python_frame

TOOL = "traceback"
# A frame is followed by its source line and its carets, and perhaps by another writer's lines.
PATIENCE = 6

_FRAME = re.compile(
    r'(?:[^\w\s]{1,6} {0,8})?File "([^"]{0,1000})", line (?:(\d{1,9})|\S{1,9}), in ([^\s*]+)'
)
# rich draws a box, and moves the function's name to the next line where it does not fit.
_BOXED = re.compile(r"│ (\S{1,1000}\.py):(\d{1,9}) in (\S{0,200}) {0,200}│")
_BOXED_NAME = re.compile(r"│ ([\w<>]{1,200}) {1,200}│")
# pytest-timeout, and the usual loops over sys._current_frames()
_THREAD = re.compile(
    r"(?:~{1,60} Stack of (.{1,200}) \(|(?:# )?Thread: (.{1,200}?) ?\(|(?:# )?ThreadID: )"
    r"(\d{6,20})\b"
)
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]{0,200}(?:Error|Exception|Exit|Interrupt|Empty)(?::|$)")
_INTERRUPT = re.compile(r"KeyboardInterrupt\b|[\w.]{0,200}SignalException: ")


class Traceback(Format):
    PATTERNS = (
        *(r"\d, in ", r"\.py:\d+ in ", r"Traceback \(most"),
        *("~ Stack of ", "Thread: ", "ThreadID: "),
    )

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._frames: list[PythonFrame] = []
        self._thread: tuple[str, str | None] | None = None  # its id and name, from a header
        self._in_gdb = False
        self._patience = 0

    def feed(self, text: str) -> bool:
        if frame := _FRAME.match(text):
            self._frame(python_frame(frame[3], frame[1], frame[2]))
        elif text.startswith("│"):
            return self._boxed(text)
        elif text.startswith("Traceback (most recent call "):
            self._finish(keep=False)
            self._start_in_gdb(text)
        elif header := _THREAD.match(text):
            self._finish(keep=False)
            self._thread, self._in_gdb = (hex(int(header[3])), header[1] or header[2]), False
        elif self._frames and (_INTERRUPT.match(text) or _EXCEPTION.match(text)):
            self._finish(keep=bool(_INTERRUPT.match(text)))
        else:
            self._patience -= 1
            if self._frames and self._patience < 0:
                self._finish(keep=False)
            return False
        return True

    def close(self) -> None:
        # Text that ends in a traceback with no exception was cut there, or is a printed stack.
        self._finish(keep=True)

    def _boxed(self, text: str) -> bool:
        last = self._frames[-1] if self._frames else None
        if frame := _BOXED.match(text):
            self._frame(python_frame(frame[3], frame[1], frame[2]))
        elif last and not last.function and (name := _BOXED_NAME.match(text)):
            self._frames[-1] = python_frame(name[1], last.file or "", last.line)
        return bool(self._frames)

    def _start_in_gdb(self, header: str) -> None:
        self._in_gdb = "first" in header
        if self._in_gdb:
            self.out.current(gdb.TOOL).python_frames = []

    def _frame(self, frame: PythonFrame) -> None:
        frames = self.out.current(gdb.TOOL).python_frames if self._in_gdb else self._frames
        if len(frames) < MAX_FRAMES:
            frames.append(frame)
        self._patience, self.wants_next = PATIENCE, not self._in_gdb

    def _finish(self, keep: bool) -> None:
        if self._frames and (keep or self._thread):
            label, name = self._thread or (None, None)
            stack = self.out.thread(TOOL, label)
            stack.name, stack.python_frames = name, self._frames[::-1]
        if self._frames:
            self._thread = None
        self._frames, self.wants_next = [], False
