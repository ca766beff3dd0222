"""The arguments of a futex sleep."""

import time
from typing import NamedTuple

from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.view import ProcessView, Syscall
from hangdog.capture.waits import layout
from hangdog.capture.waits.memory import fields, is_pointer

_INHERITING = (layout.FUTEX_LOCK_PI, layout.FUTEX_LOCK_PI2)
_SLEEPS = (layout.FUTEX_WAIT, layout.FUTEX_WAIT_BITSET, layout.FUTEX_WAIT_REQUEUE_PI, *_INHERITING)
_FLAGS = layout.FUTEX_PRIVATE | layout.FUTEX_CLOCK_REALTIME


class Futex(NamedTuple):
    address: int
    command: int
    value: int  # what the word held when the thread went to sleep
    private: bool
    timed: bool

    @property
    def inherits_priority(self) -> bool:
        return self.command in _INHERITING

    @property
    def plain(self) -> bool:
        """As glibc sleeps on the locks that it keeps for itself."""
        return self.command == layout.FUTEX_WAIT and self.private and not self.timed


def futex_of(call: Syscall) -> Futex | None:
    name = SYSCALL_NAMES.get(call.number)
    if name != "futex" and not (name == "restart_syscall" and _restarts_futex(call)):
        return None
    address, operation, value, timeout = call.args[:4]
    command = operation & layout.INT_MASK & ~_FLAGS
    if command not in _SLEEPS:
        return None
    private = bool(operation & layout.FUTEX_PRIVATE)
    return Futex(address, command, value & layout.INT_MASK, private, bool(timeout))


def _restarts_futex(call: Syscall) -> bool:
    """A timed sleep that was once stopped keeps its arguments, but not its syscall's number.

    poll and nanosleep restart in the same way, so the arguments must be a futex's alone.
    """
    address, operation, _, timeout, _, bitset = call.args
    if not (is_pointer(address) and is_pointer(timeout)):
        return False
    if operation & layout.INT_MASK & ~_FLAGS == layout.FUTEX_WAIT_BITSET:
        return bitset & layout.INT_MASK == layout.FUTEX_BITSET_MATCH_ANY
    return operation & layout.INT_MASK == layout.FUTEX_WAIT | layout.FUTEX_PRIVATE


def time_left(view: ProcessView, call: Syscall) -> float | None:
    """Seconds until a timed sleep ends. A relative timeout does not say when it began."""
    operation = call.args[1] & layout.INT_MASK
    command = operation & ~_FLAGS
    deadline = fields(view, call.args[3], layout.TIMESPEC)
    if not (view.live and deadline) or command == layout.FUTEX_WAIT:
        return None
    wall = operation & layout.FUTEX_CLOCK_REALTIME or command == layout.FUTEX_LOCK_PI
    now = time.time() if wall else time.monotonic()
    return round(max(0.0, deadline[0] + deadline[1] / 1e9 - now), 3)
