"""Priority-inheritance mutexes, whose owner the kernel keeps in the futex word."""

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout
from hangdog.capture.waits.memory import fields, number, pointers
from hangdog.capture.waits.sleeper import Lock, Sleeper

_NEAR_STACK = 256  # bytes of stack that the frames of one glibc call take


def inheriting_mutex(sleeper: Sleeper) -> Lock | None:
    """The kernel reads the word too, so it does not matter which library made the lock."""
    futex = sleeper.futex
    if not futex.inherits_priority:
        return None
    word = number(sleeper.view, futex.address) or 0
    return Lock("mutex", futex.address, word & layout.FUTEX_TID_MASK or None, not futex.private)


def refused_mutex(sleeper: Sleeper) -> Lock | None:
    """One that the kernel would not let this thread wait for.

    On a deadlock or a dead owner, glibc parks the thread on a word of its own stack. Only a
    register still names the mutex, so look among those that the caller's code and stack name.
    """
    view, thread, call, futex, site = sleeper
    parked = not (futex.value or futex.timed) and 0 <= futex.address - call.sp < _NEAR_STACK
    if not (parked and site.caller and site.family in (None, "mutex")):
        return None
    from hangdog.capture.waits import code  # seldom needed, and slow to import

    named = {*pointers(view, call.sp, 2 * _NEAR_STACK), *code.addresses(view, site.caller)}
    locks = list(filter(None, (_held_inheriting(view, address) for address in named)))
    others = [lock for lock in locks if view.outer_tid(lock.owner or 0) != thread.tid]
    reason = "the kernel refused this priority-inheritance mutex, for a deadlock or a dead owner"
    if len(likely := others or locks) == 1:
        return likely[0]._replace(reason=reason, evidence="inferred")
    return Lock("mutex", futex.address, reason=reason)


def _held_inheriting(view: ProcessView, address: int) -> Lock | None:
    word, _, owner, users, flags = fields(view, address, layout.MUTEX) or (0,) * 5
    inherits = flags & layout.MUTEX_INHERIT and not flags & ~layout.MUTEX_KINDS
    if inherits and users and owner and owner == word & layout.FUTEX_TID_MASK:
        return Lock("mutex", address, owner, bool(flags & layout.MUTEX_SHARED))
    return None
