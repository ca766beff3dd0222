"""Who waits for what, and who holds it, read from the locks themselves."""

from collections.abc import Sequence

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout
from hangdog.model.waits import Wait


def read_waits(views: Sequence[ProcessView]) -> list[Wait]:
    """One edge for each thread that sleeps on a mutex or an rwlock."""
    found = (_wait(view, tid) for view in views for tid in view.syscalls if tid in view.threads)
    return [wait for wait in found if wait]


def _wait(view: ProcessView, tid: int) -> Wait | None:
    call, thread = view.syscalls[tid], view.threads[tid]
    if call.number not in (layout.SYS_FUTEX, layout.SYS_RESTART):
        return None
    names = " ".join(frame.function or "" for frame in thread.frames[:3])
    address, value = call.args[0], call.args[2] & 0xFFFFFFFF
    if "pthread_rwlock_" in names:
        address -= 12 if address % 8 else 8
        wait = Wait(
            thread.id, "rwlock", hex(address), mode="read" if "rdlock" in names else "write"
        )
        owner = view.read(address + 24, 4)
    elif "pthread_mutex_" in names and value == 2:
        wait = Wait(thread.id, "mutex", hex(address))
        owner = view.read(address + 8, 4)
    else:
        return None
    holder = view.threads.get(view.outer_tid(int.from_bytes(owner, "little")) or 0)
    wait.holders = [holder.id] if holder else []
    wait.timed = bool(call.args[3])
    return wait
