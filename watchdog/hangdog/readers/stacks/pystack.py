"""The output of `pystack remote` and `pystack core`."""

import re

from hangdog.readers.stacks.collector import MAX_FRAMES, Format
from hangdog.readers.stacks.frames import native_frame, python_frame

TOOL = "pystack"

_HEADER = re.compile(
    r"Traceback for thread (\d{1,9}|X{3,9}|\.\.\.)(?: \((.{0,100}?)\))? "
    r"(?:\[([^\]]{0,100})\] )?\(most recent"
)
_FRAME = re.compile(
    r'(?:[^\w\s(]{1,6} {0,8})?\((Python|C)\) File "([^"]{0,1000})", '
    r"line (?:(\d{1,9})|\S{1,9}), in (.+)"
)
_LIBRARY = re.compile(r"(?: \(inlined\))? \(([^()]{0,1000})\)(?=$| {1,8}[<#←/])")
_CORE = re.compile(r"pid: (\d{1,9}) ppid: ")


class PyStack(Format):
    PATTERNS = ("Traceback for thread", r'\) File "', " ppid: ")

    def feed(self, text: str) -> bool:
        if frame := _FRAME.match(text):
            self._frame(*frame.groups())
        elif header := _HEADER.match(text):
            tid = int(header[1]) if header[1].isdecimal() else None
            stack = self.out.thread(TOOL, header[1] if tid else None, tid or None)
            stack.name, stack.holds_gil = header[2], "Has the GIL" in (header[3] or "")
        elif core := _CORE.match(text):
            self.out.begin(TOOL, int(core[1]))
        else:
            return False
        return True

    def _frame(self, language: str, file: str, line: str | None, body: str) -> None:
        """Frames come outermost first."""
        stack = self.out.current(TOOL)
        if stack.depth() >= MAX_FRAMES:
            return
        if language == "Python":
            stack.python_frames.insert(0, python_frame(body.partition(" ")[0], file, line))
        elif library := _LIBRARY.search(body):
            stack.frames.insert(0, native_frame(body[: library.start()], library[1]))
        else:
            stack.frames.insert(0, native_frame(body))
