"""glibc's own record of a thread, which a `pthread_t` points to."""

from hangdog.capture.arch import ARCH
from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout
from hangdog.capture.waits.memory import number

ENDED = -1  # in place of the id of a thread whose record no longer has one


def inner_tid(view: ProcessView, pthread: int) -> int | None:
    """The thread's id in its own PID namespace, ENDED, or None if this is no `pthread_t`."""
    if number(view, pthread + ARCH.pthread_self, layout.POINTER) != pthread:
        return None
    tid = number(view, pthread + ARCH.pthread_tid)
    return tid if tid and tid <= layout.PID_MAX_LIMIT else ENDED


def owner_tid(view: ProcessView, pthread: int) -> int | None:
    """The same for what is known to have been a `pthread_t`: its record may have been unmapped."""
    return inner_tid(view, pthread) if view.read(pthread, 1) else ENDED
