"""The text of `py-spy dump`, with or without native frames."""

import re
from functools import lru_cache

from hangdog.model.threads import Frame, PythonFrame
from hangdog.readers.stacks.collector import MAX_FRAMES, Collector, Format
from hangdog.readers.stacks.dumps import Stack
from hangdog.readers.stacks.frames import LIBRARY, is_python_file, native_frame, python_frame

TOOL = "py-spy"
LONGEST_VALUE = 128  # that py-spy prints
PATIENCE = 6  # lines of other text, after which a frame has to be plain to see

_PROCESS = re.compile(r"Process (\d{1,9}): (.*)")
_PARENT = re.compile(r"Parent Process (\d{1,9})")
_HEADER = re.compile(
    r"Thread (?:(0[xX][\da-fA-F]{1,16}|\d{1,20}) |\S{1,20} )?\((?=[iag])(idle|active)?\+?(gil)?\)"
    r'(?::? "(.{0,200})")?'
)
_ARROW = re.compile(r"(?:[-=]{1,4}>|[→>*-]{1,3}) {0,8}")
_PLACE = re.compile(r" \(([^()\"]{1,1000}?)(?::(\d{1,9}))?\)(?=\*{0,2}$| {1,40}[^\w\s(]| {2})")
_SOURCE = re.compile(r"\.(?:[ch](?:c|h|pp|xx)?|cuh?|S|rs|go|tcc|inl)$")
_SYMBOL = re.compile(r"[\w:.<>~$@]+")


class PySpy(Format):
    ALSO_IN_LOGS = (r"\.py:\d+\)", r"\.so(\.\d)?\)")
    PATTERNS = (
        r"Process \d+: ",
        "Parent Process ",
        r" \((idle|active|gil|active\+gil|idle\+gil)\)",
        *ALSO_IN_LOGS,
    )

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._values_indent: int | None = None  # of the heading of what --locals prints
        self._string_left = 0  # how much more of an open string there can be
        self._patience = 0

    def feed(self, text: str) -> bool:
        reading = bool(self.out.stack and self.out.reading(TOOL))
        if reading and self._is_value(text):
            return True
        expected = reading and self.wants_next
        if header := _HEADER.match(text):
            self._thread(*header.groups(""))
        elif process := _PROCESS.match(text):
            self.out.begin(TOOL, int(process[1]), process[2])
        elif (parent := _PARENT.match(text)) and (dump := self.out.reading(TOOL)):
            dump.parent_pid = int(parent[1])
        elif ")" in text[-200:] and (frame := _frame(text[:8192], expected)):
            add_frame(self.out.current(TOOL), frame)
        else:
            self._other_text(text, reading)
            return False
        self._values_indent, self._patience, self.wants_next = None, PATIENCE, True
        return True

    def _is_value(self, text: str) -> bool:
        indent = len(self.out.line.text) - len(text)
        if text in ("Arguments:", "Locals:"):
            self._values_indent = indent
            return True
        if self._values_indent is None:
            return False
        # A string's newlines are printed as they are.
        in_string = self._string_left > 0
        if in_string or 0 < self._values_indent < indent or re.match(r"\w{1,200}: ", text):
            still_open = in_string != bool(text.count('"') % 2)
            left = self._string_left if in_string else LONGEST_VALUE
            self._string_left = left - len(text) - 1 if still_open else 0
            return True
        return False

    def _thread(self, label: str, activity: str, gil: str, name: str) -> None:
        # A hexadecimal id is the pthread_t, where py-spy could not find the kernel's.
        tid = int(label) if label.isdecimal() and len(label) < 10 else None
        stack = self.out.thread(TOOL, label.lower() or None, tid)
        describe(stack, name or None, activity == "active", bool(gil))

    def _other_text(self, text: str, reading: bool) -> None:
        """It ends a stack that had no header. In one that had, it is another program's output."""
        self._patience -= 1
        self.wants_next = reading and self._patience > 0
        if text and reading and self.out.stack and not self.out.stack.label:
            self.out.stack = None


def describe(stack: Stack, name: str | None, active: bool, gil: bool) -> None:
    # "idle" says only that the thread sleeps, which a stuck one does too.
    stack.name, stack.holds_gil = name, gil
    stack.state = "running" if active else "sleeping"


def add_frame(stack: Stack, frame: Frame | PythonFrame) -> None:
    if stack.depth() >= MAX_FRAMES:
        return
    if isinstance(frame, Frame):
        stack.frames.append(frame)
    else:
        stack.python_frames.append(frame)


@lru_cache(maxsize=4096)
def _frame(text: str, expected: bool) -> Frame | PythonFrame | None:
    """Where no frame is expected, only one that prose could not be mistaken for counts."""
    if arrow := _ARROW.match(text):
        text = text[arrow.end() :]
    place = _PLACE.search(text)
    if not place or '"' in text[: place.start()]:
        return None
    function, file, line = text[: place.start()].rstrip(), place[1], place[2]
    one_word = bool(_SYMBOL.fullmatch(function))
    if line and _SOURCE.search(file):
        return native_frame(function) if expected else None
    if line or is_python_file(file):
        fits = one_word and (expected or is_python_file(file))
        return python_frame(function, file, line) if fits else None
    if one_word or "::" in function or "<" in function:
        is_module = " " not in file and (expected or LIBRARY.search(file))
        return native_frame(function, file) if is_module else None
    return None
