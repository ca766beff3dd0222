"""pthread mutexes, and the simpler locks that glibc keeps for itself."""

from hangdog.capture.waits import layout, pthreads
from hangdog.capture.waits.memory import fields, is_pointer
from hangdog.capture.waits.sleeper import Lock, Sleeper
from hangdog.model.waits import WaitKind

_CONTENDED = 2


def mutex(sleeper: Sleeper) -> Lock | None:
    futex, site = sleeper.futex, sleeper.site
    # A thread that leaves a condition wait takes its mutex again, and never with a timeout.
    retaking = site.family == "condvar" and futex.command == layout.FUTEX_WAIT and not futex.timed
    if not (site.family in (None, "mutex") or retaking) or futex.address % 8:
        return None
    robust = futex.value & layout.FUTEX_WAITERS
    if not robust and futex.value & ~layout.MUTEX_CEILING != _CONTENDED:
        return None
    word, _, owner, users, flags = fields(sleeper.view, futex.address, layout.MUTEX) or (0,) * 5
    shared = not futex.private
    if flags & layout.MUTEX_ROBUST:
        # __owner is a marker, not an id, once the mutex has been recovered from a dead holder.
        owner = word & layout.FUTEX_TID_MASK
    fits = not flags & ~layout.MUTEX_KINDS and shared == bool(flags & layout.MUTEX_SHARED)
    # Only the timed and the rarer forms lose pthread_mutex_lock's frame to a tail call.
    rare = futex.timed or flags & (layout.MUTEX_ROBUST | layout.MUTEX_PROTECT)
    if not (site.family or rare or site.static) and site.unwound:
        return None
    kind: WaitKind = "loader" if sleeper.sleeps_within("ld-", "_rtld_global") else "mutex"
    if fits and word and users and 0 < owner <= layout.PID_MAX_LIMIT:
        return Lock(kind, futex.address, owner, shared)
    if site.family == "mutex":
        reason = "it names no owner: it is changing hands, or its memory was freed or overwritten"
        return Lock(kind, futex.address, reason=reason)
    return None


def stdio_lock(sleeper: Sleeper) -> Lock | None:
    view, _, _, futex, site = sleeper
    if not futex.plain or futex.value != _CONTENDED or futex.address % 8:
        return None
    word, _, pthread = fields(view, futex.address, layout.STDIO_LOCK) or (0, 0, 0)
    owner = pthreads.inner_tid(view, pthread) if word else None
    if owner is None and site.family == "stdio" and word and is_pointer(pthread):
        owner = pthreads.owner_tid(view, pthread)
    return Lock("stdio", futex.address, owner) if owner else None


def internal_lock(sleeper: Sleeper) -> Lock | None:
    """What is left once the locks with an owner are ruled out: a bare word."""
    futex, site = sleeper.futex, sleeper.site
    if not (futex.plain and futex.value == _CONTENDED and site.unwound):
        return None
    if site.family == "malloc":
        return Lock("malloc", futex.address, reason="malloc's locks record no holder")
    if site.family == "stdio":
        return Lock("stdio", futex.address, reason="it is changing hands")
    if site.family is None:
        under = f" under {site.call}" if site.call else ""
        return Lock("mutex", futex.address, reason=f"glibc's own lock{under} records no holder")
    return None
