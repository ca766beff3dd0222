"""A process's end as Python, the C++ runtime, a shell or the kernel reports it."""

from collections.abc import Iterator

from msgspec.structs import replace

from hangdog.model.events import Event
from hangdog.readers.lines import Line
from hangdog.readers.logs.rules import Follower, Rule, event_at, fields

_SIGNALS = "Segmentation fault|Aborted|Bus error|Illegal instruction|Floating[- ]point exception"

RULES = (
    Rule("crash", "Fatal Python error: ", rf"Fatal Python error: (?P<reason>{_SIGNALS})(?! [a-z])"),
    Rule(
        "crash",
        "(core dumped)",
        rf"(?:^|: line \d{{1,9}}: {{1,8}}(?P<pid>\d{{1,9}}) )(?P<reason>{_SIGNALS}) {{1,24}}"
        r"\(core dumped\)(?! [a-z]{1,4} )",
    ),
    Rule(  # A SIGABRT is not among them: that is how a watchdog asks for a core.
        "crash",
        ("signal SIGSEGV, ", "signal SIGBUS, ", "signal 11, "),
        r"(?:received|terminated with) signal \w{2,7}, (?P<reason>Segmentation fault|Bus error)\.$",
    ),
    Rule(
        "crash",
        "terminate called after throwing",
        r"terminate called after throwing an instance of '(?P<reason>[\w:<> ]{1,120})'\s{0,8}$",
    ),
    Rule(
        "crash",
        "ut of memory: Killed process",
        r"ut of memory: Killed process (?P<pid>\d{1,9}) \((?P<name>[^)]{1,16})\)",
        reason="killed by the kernel for lack of memory",
    ),
    Rule(
        "hung-task",
        "blocked for more than",
        r"INFO: task (?P<name>[^\n]{1,16}):(?P<pid>\d{1,9}) blocked for more than "
        r"(?P<seconds>\d{1,9}) seconds",
    ),
    Rule(
        "crash",
        "DataLoader worker (pid",
        r"(?P<reason>DataLoader worker \(pid \d{1,9}\) is killed by signal: [\w ]{1,40})",
    ),
)

_HEADER = "Traceback (most recent call last)"
_TRACEBACK_LINES = 400
_EXCEPTION = (
    r"^(?:[\w.]{1,120}\.)?(?P<type>[A-Z]\w{0,60}(?:Error|Exception|Interrupt|Exit)|Exception)"
    r"(?:: ?(?P<message>.{0,300})|$)"
)


class Tracebacks(Follower):
    """The exception at the end of each Python traceback. Servers log many that they survive."""

    KEYWORDS = (_HEADER, " out of memory. Tried to allocate", "Error: CUDA error: ")

    def __init__(self) -> None:
        self._writers: set[str] = set()  # those in the middle of a traceback
        self._header = Line("")  # the latest

    def read(self, line: Line) -> Iterator[Event]:
        if not self.lines_wanted:
            self._writers.clear()
        if _HEADER in line.text:
            if len(self._writers) < self.MAX_WRITERS:
                self._writers.add(line.writer)
            self._header = line
            self.lines_wanted = _TRACEBACK_LINES * len(self._writers)
        elif values := fields(_EXCEPTION, line.text):
            # A logger puts its prefix on the first line of a message only.
            if not line.prefix and self._writers == {self._header.writer}:
                line = replace(self._header, text=line.text, number=line.number)
            self._writers.discard(line.writer)
            self.lines_wanted = min(self.lines_wanted, _TRACEBACK_LINES * len(self._writers))
            # torch.distributed adds this prefix in sys.excepthook, which only a dying rank runs.
            yield event_at(line, "exception", values | {"uncaught": int("[rank" in line.prefix)})
