"""The output of elfutils' eu-stack."""

import re

from hangdog.readers.stacks import gdb
from hangdog.readers.stacks.collector import Collector, Format
from hangdog.readers.stacks.frames import native_frame
from hangdog.readers.stacks.numbered import Numbered

TOOL = "eu-stack"

_PROCESS = re.compile(r"PID (\d{1,9}) - (?:process|core)")
# systemd-coredump prints the same frames under headers of its own.
_HEADER = re.compile(r"(?:TID|Stack trace of thread) (\d{1,9}):")
# Unlike gdb, it writes no "in" after the address.
_FRAME = re.compile(
    r"(?:[^\w#\s]{1,6} {0,8}){0,2}#(\d{1,6}) +(0x(?:[\da-f]{8}){1,2}|0x\.\.\.)"
    r"(?: - 1)?(?:$| {1,8}(?! |in\b)(.*))"
)
_SYSTEMD = re.compile(r" \(([^ ()]{1,500})(?: \+ 0x[\da-f]{1,16})?\)$")
_REMARK = re.compile(r" (?:<[-=]|←|# |//)")


class EuStack(Format):
    PATTERNS = (r"TID \d", r"\d - (process|core)", "Stack trace of thread", r"#\d+ +0x")

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._frames = Numbered(out, TOOL)

    def feed(self, text: str) -> bool:
        if " () from " in text:
            return False  # gdb's, and most lines are
        if frame := _FRAME.match(text):
            if frame[1] != "0" and self.out.reading(gdb.TOOL):
                return False  # gdb's, broken just after its address
            body = _REMARK.split(f" {frame[3] or ''}", 1)[0].rstrip()
            function, _, module = body.partition(" - ")
            if place := _SYSTEMD.search(body):
                function, module = body[: place.start()].replace("n/a", ""), place[1]
            self._frames.add(int(frame[1]), native_frame(function, module, frame[2]))
        elif header := _HEADER.match(text):
            self.out.thread(TOOL, header[1], int(header[1]))
        elif process := _PROCESS.match(text):
            self.out.begin(TOOL, int(process[1]))
        else:
            return False
        return True
