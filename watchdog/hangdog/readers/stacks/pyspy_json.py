"""The output of `py-spy dump --json`, as a whole file or among other text."""

import contextlib
import re
from itertools import groupby

import msgspec

from hangdog.errors import HangdogError
from hangdog.readers.stacks.collector import Collector, Format
from hangdog.readers.stacks.frames import native_frame, python_frame
from hangdog.readers.stacks.pyspy import TOOL, add_frame, describe

MAX_BYTES = 32 << 20  # of one list among other text

_OPENING = re.compile(r'\[\s*\{\s*"pid":')


# The values of local variables are left unread.
class _Frame(msgspec.Struct):
    name: str
    filename: str = ""
    module: str | None = None
    line: int = 0


class _Thread(msgspec.Struct):
    pid: int
    thread_id: int
    owns_gil: bool
    frames: list[_Frame]
    thread_name: str | None = None
    os_thread_id: int | None = None
    active: bool = False


def read_document(data: bytes | str, out: Collector) -> None:
    try:
        threads = msgspec.json.decode(data, type=list[_Thread])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HangdogError(f"it is not the JSON that py-spy writes: {error}") from None
    for pid, group in groupby(threads, lambda thread: thread.pid):
        out.begin(TOOL, pid)
        for thread in group:
            stack = out.thread(TOOL, hex(thread.thread_id), thread.os_thread_id)
            describe(stack, thread.thread_name, thread.active, thread.owns_gil)
            for frame in thread.frames:
                if frame.module and not frame.filename.endswith((".py", ".pyx")):
                    add_frame(stack, native_frame(frame.name, frame.module))
                else:
                    add_frame(stack, python_frame(frame.name, frame.filename, frame.line))
    out.end()


class PySpyJson(Format):
    ALSO_IN_LOGS = (r'"thread_id": \d{9}',)
    PATTERNS = ('"owns_gil":', *ALSO_IN_LOGS)

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._lines: list[str] = []
        self._size = 0
        self._depth = 0

    def feed(self, text: str) -> bool:
        if not self.wants_next:
            return self._await_opening(text)
        self._lines.append(text)
        self._size += len(text) + 64
        self._depth += text.endswith("[") - text.startswith("]")
        if self._depth == 0 or self._size > MAX_BYTES:
            self.close()
        return True

    def _await_opening(self, text: str) -> bool:
        if _OPENING.match(text):
            self._lines, self.wants_next = [text], True
            self.close()
            return True
        if text.startswith('"thread_id":') and _OPENING.match("".join(self._lines)):
            self._lines.append(text)
            self._size, self._depth, self.wants_next = 0, 1, True
        else:
            self._lines = [*self._lines[-2:], text]
        return self.wants_next

    def close(self) -> None:
        if self.wants_next:
            # Among other text, this may be another program's JSON.
            with contextlib.suppress(HangdogError):
                read_document("".join(self._lines), self.out)
        self._lines, self.wants_next = [], False
