"""pthread rwlocks. A writer is recorded in the lock; readers are only counted."""

from typing import Literal

from hangdog.capture.waits import layout
from hangdog.capture.waits.memory import fields
from hangdog.capture.waits.sleeper import Lock, Sleeper

Mode = Literal["read", "write"]


def rwlock(sleeper: Sleeper) -> Lock | None:
    view, _, _, futex, site = sleeper
    if site.family != "rwlock" and (site.family or (site.unwound and not site.static)):
        return None
    # glibc rewrote the lock in 2.25, the release that added this function.
    current = site.static or view.symbol("libc.so", "explicit_bzero")
    place = _place(futex.address, futex.value) if current else _old_place(futex.address)
    words = fields(view, place[0], layout.RWLOCK) if place else None
    if not (place and words):
        return None
    (address, mode), (writer, shared) = place, words[-2:]
    readers = _readers(words) if current else _old_readers(words)
    fits = readers is not None and bool(shared) != futex.private and writer <= layout.PID_MAX_LIMIT
    # The old lock has too little structure to be told from a condition variable without a name.
    if fits and writer and (current or site.family):
        return Lock("rwlock", address, writer, bool(shared), mode)
    if site.family != "rwlock":
        return None
    if fits and readers:
        held = "1 reader holds" if readers == 1 else f"{readers} readers hold"
        reason = f"{held} it, and an rwlock does not record its readers"
        return Lock("rwlock", address, mode=mode, reason=reason, readers=readers)
    return Lock("rwlock", address, mode=mode, reason="it names no owner: it is changing hands")


def _place(word: int, value: int) -> tuple[int, Mode] | None:
    """The lock's address and the mode wanted, from the word slept on and the value expected."""
    if word % 8:
        return (word - layout.RWLOCK_WRITERS_SLEEP, "write") if value == 3 else None
    if value in (2, 3):  # the first writer waits for the readers; a reader waits for a writer
        return word - layout.RWLOCK_READERS_SLEEP, "write" if value == 2 else "read"
    # Where writers are preferred, a reader lets a waiting writer go first.
    return (word, "read") if value & layout.RWLOCK_READERS_WAITING else None


def _readers(words: tuple[int, ...]) -> int | None:
    """How many hold it for reading, or None if these words are no locked rwlock."""
    state, _, phase, writers, pad3, pad4 = words[:6]
    if not state or phase > 3 or writers > 3 or pad3 or pad4:
        return None
    return 0 if state & layout.RWLOCK_WRITE_PHASE else state >> layout.RWLOCK_READER_SHIFT


def _old_place(word: int) -> tuple[int, Mode]:
    if word % 8:
        return word - layout.RWLOCK_WRITERS_SLEEP, "write"
    return word - layout.RWLOCK_READERS_SLEEP, "read"


def _old_readers(words: tuple[int, ...]) -> int | None:
    guard, readers, _, _, readers_queued, writers_queued = words[:6]
    return readers if guard <= 2 and (readers_queued or writers_queued) else None
