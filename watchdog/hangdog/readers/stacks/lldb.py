"""lldb's backtraces: `bt` and `bt all`."""

import re

from hangdog.readers.stacks.collector import Collector, Format
from hangdog.readers.stacks.frames import native_frame
from hangdog.readers.stacks.numbered import Numbered

TOOL = "lldb"

_PROCESS = re.compile(r"Process (\d{1,9}) stopped$")
_HEADER = re.compile(r"(?:\* )?thread #(\d{1,9})(?:[,:]|$)")
_TID = re.compile(r"tid = (0x[\da-f]{1,8}|[1-9]\d{0,8})\b")
_NAME = re.compile(r"name = '([^']{0,100})'")
# PyTorch numbers its own C++ frames the same way, but puts no address first.
FRAME = re.compile(
    r"(?:[^\w\s]{1,6} {0,8}){0,2}frame #(\d{1,6}): "
    r"(?:(0x[\w.…]{0,20}|\.\.\.|…)(?: |$)|(?=[^\s`]{1,200}`))(?:([^\s`]{1,200})`?(.*))?"
)
_ARGUMENTS = re.compile(r"\([\w#$]{0,200}=")
_PLACE = re.compile(r" \+ \d| at \S{1,1000}:\d| \[(?:inlined|opt|artificial)\]| {1,8}<[-=]")
_MOVES = re.compile(r"\(lldb\) (?:up|down|f|frame|t|thread select)\b")


class Lldb(Format):
    PATTERNS = (
        r"#\d+: (0x|\.\.\.|…)",
        r"\.so[.\d]{0,3}`",
        r"thread #\d",
        r"\(lldb\) ",
        r"\d stopped\n",
    )

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._frames = Numbered(out, TOOL)
        self._stray = False
        self._stopped = False  # the session goes on, and the process has not run since

    def feed(self, text: str) -> bool:
        if frame := FRAME.match(text):
            number, address, module, body = frame.groups("")
            arguments = _ARGUMENTS.search(body)
            function = _PLACE.split(body[: arguments.start()] if arguments else body, 1)[0]
            rest = body[arguments.start() :] if arguments else ""
            self._frames.add(
                int(number), native_frame(function, module, address), rest, self._stray
            )
        elif header := _HEADER.match(text):
            self._select(header[1], text)
        elif process := _PROCESS.match(text):
            self.out.begin(TOOL, int(process[1]))
        elif text.startswith("(lldb)"):
            self._stray, self._stopped = bool(_MOVES.match(text)), True
        else:
            return False
        return True

    def _select(self, label: str, text: str) -> None:
        # On attaching, lldb shows each thread with one frame.
        stack = self.out.known(TOOL, label)
        if stack and (self._stopped or len(stack.frames) < 2):
            self.out.stack = stack
        else:
            stack = self.out.thread(TOOL, label)
        self._frames.forget()
        if tid := _TID.search(text):
            stack.tid = int(tid[1], 0)
        if name := _NAME.search(text):
            stack.name = name[1]
