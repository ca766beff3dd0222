"""CPython's GIL and its lock objects."""

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout, pthreads
from hangdog.capture.waits.memory import fields, pointers
from hangdog.capture.waits.sleeper import Lock, Sleeper

_RUNTIME = "_PyRuntime"
_ACQUIRE_STACK = 512  # bytes of stack from a semaphore wait up to the lock object's method


def gil(sleeper: Sleeper) -> Lock | None:
    """A thread that wants the GIL sleeps, 5 ms at a time, on a condition variable inside it.

    In between it takes the mutex beside that, which is the same wait.
    """
    view, _, _, futex, site = sleeper
    if not (futex.timed or futex.value):
        return None
    modules = [site.caller.module or ""] if site.caller else ["libpython", "python"]
    if not any(sleeper.sleeps_within(name, _RUNTIME) for name in modules):
        return None
    for offset in layout.CONDVAR_SLEEPS if futex.timed else [layout.CONDVAR_SIZE]:
        address = futex.address - offset - layout.GIL.size
        words = None if address % 8 else fields(view, address, layout.GIL)
        if words and words[0] and words[2] in (0, 1) and (owner := _thread_of(view, words[1])):
            return Lock("gil", address, owner if words[2] else None, handovers=words[3])
    return None


def _thread_of(view: ProcessView, thread_state: int) -> int | None:
    """The one `pthread_t` in a PyThreadState, wherever this version keeps it."""
    words = pointers(view, thread_state, layout.THREAD_STATE_HEAD)
    return next(filter(None, (pthreads.inner_tid(view, word) for word in words)), None)


def made_by_cpython(sleeper: Sleeper) -> bool:
    """Whether CPython itself, and not an extension, made the call."""
    caller = sleeper.site.caller
    return bool(caller and caller.module and sleeper.view.symbol(caller.module, _RUNTIME))


def python_lock(sleeper: Sleeper) -> Lock:
    """Lock, RLock, and all that is built on them. Only an RLock records its owner."""
    view, _, call, futex, _ = sleeper
    for address in set(pointers(view, call.sp, _ACQUIRE_STACK)):
        # Objects are aligned, and never on the stack.
        if address % 16 or abs(address - call.sp) < 1 << 16:
            continue
        semaphore, pthread, count = fields(view, address, layout.PYTHON_RLOCK) or (0, 0, 0)
        if semaphore == futex.address and pthread and 0 < count < 1 << 16:
            return Lock("python-lock", futex.address, pthreads.owner_tid(view, pthread))
    return Lock("python-lock", futex.address)
