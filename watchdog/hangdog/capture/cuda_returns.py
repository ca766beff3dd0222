"""Tells a CUDA call that never returns from one that is made again and again.

A healthy rank is inside the same call in nearly every sample, just like a hung one. But the call's
return address lies on the stack, and the caller's next call overwrites it. That word, and the
caller's variables above it, can be read hundreds of times without stopping the thread.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hangdog.capture.memory import Stack
from hangdog.capture.space import AddressSpace, Trace
from hangdog.model.threads import Frame, Thread

SECONDS = 0.15  # of each sample
_PAUSE = 0.0005
_STOP_EVERY = 0.01
_STACK_SIZE = 1 << 16  # further off is a signal handler's own stack
_MOST_BYTES = 512
_LIBRARIES = ("libcuda.", "libcudart", "libcublas", "libcudnn", "libnccl")
_THREAD_STARTERS = ("libc.", "libc-", "libpthread", "libstdc++")


class ReturnSlot(NamedTuple):
    address: int
    content: bytes


class Call(NamedTuple):
    thread: Thread
    slot: ReturnSlot
    frames: tuple[Frame, ...]  # as it was last seen, inside the call
    read: Callable[[int, int], bytes]
    stack_pointer: Callable[[], int | None]  # by a stop, if it is one of those that may be stopped

    def has_returned(self, *, may_stop: bool) -> bool:
        if self.read(self.slot.address, len(self.slot.content)) != self.slot.content:
            return True
        # A caller that computes without calling anything leaves the slot as it was.
        pointer = self.stack_pointer() if may_stop else None
        return pointer is not None and 0 < pointer - self.slot.address < _STACK_SIZE


def return_slot(space: AddressSpace, stack: Stack, trace: Trace) -> ReturnSlot | None:
    """That of the program's call into NVIDIA's code; None in a thread that this code started."""
    names = [m.library.module if (m := space.module_at(a)) else "" for a in trace.addresses]
    caller = 1 + max(i for i, name in enumerate(names) if name.startswith(_LIBRARIES))
    if caller + 1 >= min(len(names), len(stack.frame_starts)):
        return None
    start, end = stack.frame_starts[caller] - 8, stack.frame_starts[caller + 1]
    if end <= start or names[caller].startswith(_THREAD_STARTERS):
        return None
    return ReturnSlot(start, stack.read(start, min(end - start, _MOST_BYTES)))


def watch(calls: Sequence[Call]) -> None:
    """Mark the threads that return. One that stays, and was not caught asleep, keeps its frames."""
    next_stop = time.monotonic()
    end = next_stop + SECONDS
    while calls and (now := time.monotonic()) < end:
        if is_due := now >= next_stop:
            next_stop = now + _STOP_EVERY
        for call in calls:
            call.thread.left_cuda = call.has_returned(may_stop=is_due and time.monotonic() < end)
        calls = [call for call in calls if not call.thread.left_cuda]
        time.sleep(_PAUSE)
    for call in calls:
        if not call.thread.frames:
            call.thread.frames, call.thread.truncated = call.frames, None
