"""What launchers say of their workers' ends: torchrun, torch.multiprocessing, mpirun, Slurm."""

import signal
from collections.abc import Iterator

from hangdog.model.events import Event, Values
from hangdog.readers.lines import Line
from hangdog.readers.logs.rules import Follower, Rule, event_at, fields

_SLURM_ENDS = {
    "Killed": signal.SIGKILL,
    "Out Of Memory": signal.SIGKILL,
    "Aborted": signal.SIGABRT,
    "Segmentation fault": signal.SIGSEGV,
    "Bus error": signal.SIGBUS,
}


def code_from_signal(values: Values) -> None:
    """An end by a signal is the negative of its number, as Python spells it."""
    name = values.pop("signal", "")
    known = _SLURM_ENDS | signal.Signals.__members__
    number = name if isinstance(name, int) else known.get(str(name))
    if number:
        values["code"] = -int(number)


RULES = (
    Rule(
        "exit",
        "failed (exitcode: ",
        r"failed \(exitcode: (?P<code>-?\d{1,3})\) local_rank: (?P<local_rank>\d{1,9}) "
        r"\(pid: (?P<pid>\d{1,9})\)",
        first=1,
    ),
    Rule(
        "exit",
        "ProcessExitedException: process",
        r"ProcessExitedException: process (?P<local_rank>\d{1,9}) terminated with "
        r"(?:signal (?P<signal>SIG[A-Z]{2,8})|exit code (?P<code>\d{1,3}))",
        code_from_signal,
        first=1,
    ),
    Rule(
        "exit",
        "noticed that process rank",
        r"noticed that process rank (?P<rank>\d{1,9}) with PID \d{1,9} on node (?P<host>\S{1,255}) "
        r"exited on signal (?P<signal>\d{1,2})",
        code_from_signal,
        first=1,
    ),
    Rule(  # A task may be a launcher of many ranks, so its number is no rank.
        "exit",
        "srun: error: ",
        r"srun: error: (?P<host>[\w.-]{1,255}): (?P<name>tasks? [\d,-]{1,200}): "
        rf"(?:Exited with exit code (?P<code>\d{{1,3}})|(?P<signal>{'|'.join(_SLURM_ENDS)}))",
        code_from_signal,
    ),
)

_ENTRY_LINES = 8
_FIELD = (
    r"^\s{0,8}(?:host {1,9}: (?P<host>\S{1,255})"
    r"|rank {1,9}: (?P<rank>\d{1,9}) \(local_rank: (?P<local_rank>\d{1,9})\)"
    r"|exitcode {1,9}: (?P<code>-?\d{1,3}) \(pid: (?P<pid>\d{1,9})\))"
)


class Summary(Follower):
    """torchrun's table of failures. Its "Root Cause" is only the end that it noticed first."""

    KEYWORDS = ("Root Cause (first observed failure)", "host      : ", "(local_rank: ")

    def __init__(self) -> None:
        self._entries: dict[str, Values] = {}  # by writer: the tables of many nodes interleave

    def read(self, line: Line) -> Iterator[Event]:
        if not self.lines_wanted:
            self._entries.clear()
        first = self.KEYWORDS[0] in line.text
        found = {"first": 1} if first else fields(_FIELD, line.text)
        if not found:
            return
        entry = self._entries.setdefault(line.writer, {})
        entry.update(found)
        if "code" in entry:
            yield event_at(line, "exit", self._entries.pop(line.writer))
        if len(self._entries) > self.MAX_WRITERS:
            del self._entries[next(iter(self._entries))]
        self.lines_wanted = _ENTRY_LINES * len(self._entries)
