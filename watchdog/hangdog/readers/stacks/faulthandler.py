"""What Python's faulthandler writes on a timeout, a signal or a crash."""

import re

from hangdog.readers.stacks.collector import MAX_FRAMES, Format
from hangdog.readers.stacks.frames import python_frame

TOOL = "faulthandler"

_BANNER = re.compile(r"Timeout \([\d:.]{1,30}\)!|Fatal Python error: ")
_HEADER = re.compile(
    r"(?:(?:Current t|T)hread (0x[\w.]{1,18}|X{3,9}|\.\.\.)(?: \[(.{0,100}?)\])?|Stack)"
    r" \(most recent call first\)"
)
# A traceback's frames differ by a comma before "in".
_FRAME = re.compile(
    r'(?:[^\w\s]{1,6} {0,8})?File "([^"]{0,1000})", line (?:(\d{1,9})|\S{1,9}(?<!,)) in ([^\s*]+)'
)


class Faulthandler(Format):
    PATTERNS = (
        r"Timeout \(\d",
        "Fatal Python error",
        "most recent call first",
        r'", line \d+ in ',
    )

    def feed(self, text: str) -> bool:
        if frame := _FRAME.match(text):
            stack = self.out.current(TOOL)
            if stack.depth() < MAX_FRAMES:
                stack.python_frames.append(python_frame(frame[3], frame[1], frame[2]))
        elif header := _HEADER.match(text):
            known = header[1] and re.fullmatch(r"0x[\da-f]+", header[1])
            self.out.thread(TOOL, hex(int(header[1], 16)) if known else None).name = header[2]
        elif _BANNER.match(text):
            self.out.begin(TOOL)
        else:
            return False
        return True
