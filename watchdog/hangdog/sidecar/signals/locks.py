"""The same wait on the same holder, tick after tick.

This only picks what is worth a look, so it asks for no proof that the word slept on is a lock.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.waits import layout
from hangdog.sidecar import proc
from hangdog.sidecar.signals.ranks import Libraries
from hangdog.sidecar.signals.threads import Threads, Watched
from hangdog.sidecar.suspicion import Suspicion

# A waiter that wakes more often than this in a tick is being handed the lock, or nearly so.
_STRAY_WAKEUPS = 2
_CONTENDED = 2


class Lock(NamedTuple):
    kind: str
    address: int


@dataclass
class Queue:
    holder: int | None  # as the lock records it
    waiters: dict[int, float] = field(default_factory=dict)  # since when, by tid


class Locks:
    """Those of one process."""

    def __init__(self, threads: Threads, libraries: Libraries) -> None:
        self._threads, self._libraries = threads, libraries
        self._lock_of: dict[int, Lock] = {}  # by tid
        self._queues: dict[Lock, Queue] = {}

    def suspicions(self, now: float) -> Iterator[Suspicion]:
        self._update_waiters()
        known, self._queues = self._queues, {}
        for tid, lock in self._lock_of.items():
            queue = self._queues.get(lock) or Queue(_holder(tid, lock))
            self._queues[lock] = queue
            queue.waiters[tid] = self._since(now, tid, queue, known.get(lock))
        for lock, queue in self._queues.items():
            since = min(queue.waiters.values())
            # A newcomer counts once it has stayed, so that passers-by do not change the scene.
            waiters = frozenset(tid for tid, began in queue.waiters.items() if began < now)
            if waiters:
                yield Suspicion(
                    key=("lock", self._threads.pid, lock),
                    since=since,
                    scene=(waiters, self._place(queue)),
                    despite_progress=self._may_never_end(queue, now),
                    waiters=waiters,
                )

    def _update_waiters(self) -> None:
        threads = self._threads
        self._lock_of = {tid: x for tid, x in self._lock_of.items() if tid in threads.by_tid}
        for tid in self._lock_of:
            threads.read(threads.by_tid[tid])
        for thread in threads.newly_read:
            if lock := _lock_of(thread):
                self._lock_of[thread.tid] = lock
            else:
                self._lock_of.pop(thread.tid, None)

    def _since(self, now: float, tid: int, queue: Queue, before: Queue | None) -> float:
        waiter = self._threads.by_tid[tid]
        if before is None:
            return waiter.ran
        if before.holder != queue.holder:
            return now
        if tid not in before.waiters:
            return max(waiter.ran, min(before.waiters.values()))
        if waiter.ran < now:
            return before.waiters[tid]
        # It woke, for a signal, a timeout or the lock. Not for the lock if the holder never ran.
        holder = self._threads.called(queue.holder) if queue.holder else None
        undisturbed = holder.ran < now if holder else queue.holder is not None
        stray = queue.holder is not None and waiter.change()[1] <= _STRAY_WAKEUPS
        return before.waiters[tid] if undisturbed or stray else now

    def _place(self, queue: Queue) -> Hashable:
        """A holder that was harmless in one place need not be in the next."""
        holder = self._threads.called(queue.holder) if queue.holder else None
        if holder is None:
            return None
        if not holder.is_read:
            holder.read_call()
            holder.is_read = False  # so that it is read once more when it rests, for its own wait
        return holder.call.sp if holder.call else "running"

    def _may_never_end(self, queue: Queue, now: float) -> bool:
        """Whether the chain closes, or ends at no thread or at one that spins beside a GPU."""
        for _ in self._queues:
            if queue.holder is None:
                return False
            if (holder := self._threads.called(queue.holder)) is None:
                return True
            if holder.tid not in self._lock_of:
                return holder.call is None and self._libraries.can_spin(now)
            queue = self._queues[self._lock_of[holder.tid]]
        return True


def _lock_of(thread: Watched) -> Lock | None:
    call, futex = thread.call, thread.futex
    if call and not futex:
        name = SYSCALL_NAMES.get(call.number)
        waits = call.args[1] & layout.INT_MASK in (layout.F_SETLKW, layout.F_OFD_SETLKW)
        return (
            Lock("file", call.args[0]) if name == "flock" or (name == "fcntl" and waits) else None
        )
    if not futex:
        return None
    robust = futex.value & layout.FUTEX_WAITERS and not futex.private
    if futex.inherits_priority or robust:
        return Lock("owned word", futex.address)
    if futex.command == layout.FUTEX_WAIT_BITSET and futex.value == 3:
        writers = futex.address % 8
        sleeps = layout.RWLOCK_WRITERS_SLEEP if writers else layout.RWLOCK_READERS_SLEEP
        return Lock("rwlock", futex.address - sleeps)
    if futex.value & ~layout.MUTEX_CEILING == _CONTENDED:
        return Lock("mutex", futex.address)
    guard = futex.value in (layout.ONCE_IN_PROGRESS, layout.GUARD_CONTENDED)
    plain = futex.command == layout.FUTEX_WAIT and not futex.timed
    return Lock("initialiser", futex.address) if guard and plain else None


def _holder(tid: int, lock: Lock) -> int | None:
    owner = 0
    if lock.kind == "mutex" and (data := proc.peek(tid, lock.address, layout.MUTEX.size)):
        _, _, owner, users, kind = layout.MUTEX.unpack(data)
        owner = owner if users and not kind & ~layout.MUTEX_KINDS else 0
    elif lock.kind == "rwlock" and (data := proc.peek(tid, lock.address, layout.RWLOCK.size)):
        *_, pad3, pad4, owner, _ = layout.RWLOCK.unpack(data)
        owner = 0 if pad3 or pad4 else owner
    elif lock.kind == "owned word" and (data := proc.peek(tid, lock.address, layout.WORD.size)):
        owner = layout.WORD.unpack(data)[0] & layout.FUTEX_TID_MASK
    return owner if 0 < owner <= layout.PID_MAX_LIMIT else None
