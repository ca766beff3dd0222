"""Threads that are about to unlock a mutex which is not theirs: it serves as a semaphore."""

from functools import cache

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import code, layout
from hangdog.capture.waits.memory import fields, number
from hangdog.capture.waits.site import is_glibc
from hangdog.model.threads import Frame

_UNLOCK = "pthread_mutex_unlock"


def unlockers(view: ProcessView, mutex: int, queue: set[int]) -> list[str]:
    """Those outside `queue` that go from their present call straight to unlocking it."""
    words = fields(view, mutex, layout.MUTEX)
    if not words or words[-1] & layout.MUTEX_KIND_MASK not in layout.MUTEX_UNCHECKED:
        return []
    found = (view.symbol(module, _UNLOCK) for module in ("libc.so", "libpthread"))
    entries = {symbol[0] for symbol in found if symbol}

    @cache
    def unlocks(frame: Frame) -> bool:
        slot = None if is_glibc(frame) else code.next_import(view, frame, mutex)
        if slot is None:
            return False
        is_bound = number(view, slot, layout.POINTER) in entries
        return is_bound or view.lazy_import(frame.address or 0, slot) == _UNLOCK

    others = (thread for tid, thread in view.threads.items() if tid not in queue)
    return [thread.id for thread in others if any(map(unlocks, thread.frames))]
