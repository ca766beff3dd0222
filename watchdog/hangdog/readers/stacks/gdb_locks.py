"""The owner of a lock that someone printed in gdb: `p *(pthread_mutex_t *) 0x…`."""

import re

from hangdog.readers.stacks.collector import Collector

_OWNER = re.compile(r"\b__(?:owner|cur_writer|writer) = (\d{1,9})\b")
_PRINT = re.compile(r"(?:p|print)\b(?:/\w)? *(.{1,200})")
_ADDRESS = re.compile(r"0x([\da-fA-F]{4,16})\b")
_ARGUMENT = re.compile(r"\*? ?_{0,2}(?:mutex|rwlock|futex)(?:->__data|\.__data)?")
_NAMED = re.compile(r"=0x([\da-f]{1,16}) <([\w:.]{1,200})>")


class PrintedLocks:
    """An owner counts only where the command before it shows which lock was printed."""

    def __init__(self, out: Collector, tool: str) -> None:
        self._out, self._tool = out, tool
        self._lock: int | None = None
        self._variables: dict[str, int] = {}

    def note_variables(self, arguments: str) -> None:
        """gdb names a global after its address: `mutex=0x4040 <queue_lock>`."""
        if len(self._variables) < 10_000:
            self._variables |= {name: int(at, 16) for at, name in _NAMED.findall(arguments)}

    def command(self, command: str) -> None:
        printed = _PRINT.match(command)
        expression = printed[1] if printed else ""
        if address := _ADDRESS.search(expression):
            self._lock = None if "+" in expression or "-" in expression else int(address[1], 16)
        elif expression in self._variables:
            self._lock = self._variables[expression]
        elif _ARGUMENT.fullmatch(expression) and self._out.stack:
            self._lock = self._out.stack.lock
        else:
            self._lock = None

    def feed(self, text: str) -> bool:
        owner = _OWNER.search(text) if self._lock else None
        if owner and self._lock and int(owner[1]) and (dump := self._out.reading(self._tool)):
            dump.owners[self._lock] = int(owner[1])
        return bool(owner)
