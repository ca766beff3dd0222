"""Which kind of thing a futex sleeper waits for.

Go, Rust and others sleep on futexes of their own, with any data beside them. So a lock is read as
glibc's only if the thread sleeps in glibc's code, with the operation and the value that this lock
uses, and the words around it fit.
"""

from collections.abc import Callable

from hangdog.capture.arch import ARCH
from hangdog.capture.waits import layout, mutexes, pthreads, python
from hangdog.capture.waits.inheriting import inheriting_mutex, refused_mutex
from hangdog.capture.waits.memory import fields
from hangdog.capture.waits.rwlocks import rwlock
from hangdog.capture.waits.sleeper import Lock, Sleeper


def decode(sleeper: Sleeper) -> Lock:
    site = sleeper.site
    lock = inheriting_mutex(sleeper) or _static_init(sleeper)
    if lock is None and (site.in_glibc or site.static):
        decoders = _BY_FAMILY.get(site.family, _GLIBC) if site.in_glibc else _SELF_PROVING
        for decoder in decoders:
            if lock := decoder(sleeper):
                break
        # With no library to tell glibc's code by, an owner that lives is the only proof.
        if lock and site.static and not sleeper.view.outer_tid(lock.owner or 0):
            lock = None
    return lock or Lock("futex", sleeper.futex.address)


def _static_init(sleeper: Sleeper) -> Lock | None:
    futex = sleeper.futex
    if futex.value != layout.GUARD_CONTENDED or futex.command != layout.FUTEX_WAIT:
        return None
    if futex.private or futex.timed or sleeper.site.in_glibc:
        return None
    return Lock("static-init", futex.address, reason="a static's guard records no holder")


def _join(sleeper: Sleeper) -> Lock | None:
    """The joiner sleeps on the id in the other thread's record, which the kernel clears."""
    futex = sleeper.futex
    pthread = futex.address - ARCH.pthread_tid
    if futex.value and not futex.private and pthreads.inner_tid(sleeper.view, pthread):
        return Lock("join", pthread, futex.value)
    return None


def _condvar(sleeper: Sleeper) -> Lock:
    return Lock("condvar", sleeper.futex.address)


def _barrier(sleeper: Sleeper) -> Lock:
    return Lock("barrier", sleeper.futex.address)


def _once(sleeper: Sleeper) -> Lock | None:
    futex, site = sleeper.futex, sleeper.site
    started = futex.value & layout.ONCE_STATE == layout.ONCE_IN_PROGRESS
    if started and futex.plain and site.unwound and site.family != "request":
        return Lock("once", futex.address, reason="a once flag records no holder")
    return None


def _semaphore(sleeper: Sleeper) -> Lock | None:
    view, _, _, futex, site = sleeper
    if futex.value or futex.address % 8:
        return None
    if not site.unwound or site.family not in (None, "semaphore"):
        return None
    if python.made_by_cpython(sleeper) and futex.private:
        return python.python_lock(sleeper)
    # Stripped of names, it is told by its count of waiters, which moved in glibc 2.21.
    _, *rest = fields(view, futex.address, layout.SEMAPHORE) or (0,)
    counted = any(rest) and any(word in (0, layout.FUTEX_PRIVATE) for word in rest)
    return Lock("semaphore", futex.address) if site.family or counted else None


# In order: those that prove themselves by their contents come before those known by a name.
_SELF_PROVING = (_join, mutexes.stdio_lock, mutexes.mutex, rwlock)
_GLIBC = (
    python.gil,
    *_SELF_PROVING,
    _semaphore,
    refused_mutex,
    _once,
    mutexes.internal_lock,
)
_BY_FAMILY: dict[str | None, tuple[Callable[[Sleeper], Lock | None], ...]] = {
    "condvar": (python.gil, mutexes.mutex, _condvar),
    "barrier": (_barrier,),
}
