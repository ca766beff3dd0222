"""The waits that frames show by their names. Text has no lock to read, so all are inferred."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from hangdog.model.libc import family_of, is_system, plain_name
from hangdog.model.threads import Frame, Thread
from hangdog.model.waits import Wait, WaitKind
from hangdog.readers.stacks.dumps import Stack

_TOP = 16  # frames within which a wait shows

# glibc's calls that block, by their plain names.
_CALLS: dict[WaitKind, re.Pattern[str]] = {
    "mutex": re.compile(r"pthread_mutex_(?:timed|clock)?lock|lll_lock_wait$"),
    "rwlock": re.compile(r"pthread_rwlock_(?:timed|clock)?(?P<mode>rd|wr)lock"),
    "condvar": re.compile(r"pthread_cond_(?:timed|clock)?wait"),
    "semaphore": re.compile(r"(?:new_)?sem_(?:timed|clock)?wait"),
    "barrier": re.compile(r"pthread_barrier_wait"),
    "once": re.compile(r"pthread_once"),
    "join": re.compile(r"pthread_(?:timed|clock)?join"),
    "waitpid": re.compile(r"(?:libc_)?wait(?:pid|4|id)$"),
    "flock": re.compile(r"flock$"),
}
_INTERNAL_LOCKS: dict[str | None, WaitKind] = {"malloc": "malloc", "stdio": "stdio"}
_GIL = frozenset(
    {"take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "PyGILState_Ensure"}
    | {"PyEval_AcquireLock", "PyThreadState_Attach"}
)
_LOADER = re.compile(r"dl(?:m?open|v?sym|close|addr)|dl_|cxa_thread_atexit|tls_get_addr")
_SLEEP = re.compile(r"futex|lll_lock_wait|syscall|L_lock")


class _Call(NamedTuple):
    kind: WaitKind
    name: str
    mode: Literal["read", "write"] | None = None
    module: str | None = None


def waits_in(threads: Sequence[tuple[Thread, Stack]], owners: dict[int, int]) -> list[Wait]:
    """`owners` has the tids that were printed from locks, by the lock's address."""
    by_tid = {thread.tid: thread.id for thread, _ in threads if thread.tid}
    waits = []
    for thread, stack in threads:
        call = _call(thread.frames[:_TOP]) if thread.frames else None
        if call is None:
            continue
        wait = Wait(thread.id, call.kind, evidence="inferred", mode=call.mode, module=call.module)
        wait.reason = f"its stack shows {call.name}; a paste does not show who holds it"
        wait.timed = call.kind != "gil" and bool(re.search("_timed|_clock[lrw]", call.name))
        if call.kind in ("mutex", "rwlock", "loader", "once", "malloc", "stdio") and stack.lock:
            wait.resource = hex(stack.lock)
            if owner := owners.get(stack.lock):
                wait.reason = f"gdb printed thread {owner} as the lock's owner"
                wait.holders = [by_tid[owner]] if owner in by_tid else []
                wait.recorded_holder = None if wait.holders else owner
        elif call.kind == "join" and stack.joins in by_tid:
            wait.holders, wait.reason = [by_tid[stack.joins]], "the futex expects this thread's id"
        waits.append(wait)
    return waits


@lru_cache(maxsize=4096)
def _call(frames: tuple[Frame, ...]) -> _Call | None:
    depth = next((i for i, frame in enumerate(frames) if not is_system(frame)), len(frames))
    inside, callers = frames[:depth], frames[depth:]
    call = _libc_call(inside)
    names = [plain_name(frame) for frame in callers[:3]]
    # The GIL is a condition variable, whose wait a stripped library may not even name.
    if inside and (call is None or call.kind == "condvar"):
        if gil := next((n for n in names if n in _GIL or "gil_scoped_acquire" in n), None):
            return _Call("gil", gil)
        if names[:1] == ["cxa_guard_acquire"]:
            return _Call("static-init", "__cxa_guard_acquire")
    if inside and (call is None or call.kind in ("semaphore", "condvar")):
        locking = (n for n in names if n.startswith(("PyThread_acquire_lock", "PyParkingLot_")))
        if name := next(locking, None):
            return _Call("python-lock", name.removesuffix("_timed"))
    return call and call._replace(module=callers[0].module if callers else None)


def _libc_call(frames: tuple[Frame, ...]) -> _Call | None:
    """The outermost call decides: a condition variable's wait ends by locking its mutex."""
    names = [plain_name(frame) for frame in frames]
    call, locked = None, 0
    for depth, name in enumerate(names):
        for kind, pattern in _CALLS.items():
            if not (found := pattern.match(name)):
                continue
            # pthread_once also runs the routine, which may itself wait.
            if kind != "once" or (call is None and _asleep(names[:depth])):
                mode = found.groupdict().get("mode")
                call = _Call(kind, found[0], mode and ("read" if mode == "rd" else "write"))
                locked = depth
    if call and call.kind == "mutex":
        # Nameless frames of no known library may be a constructor's, which takes a lock of its own.
        known = takewhile(lambda frame: frame.function or frame.module, frames[locked:])
        if name := next(filter(_LOADER.match, map(plain_name, known)), ""):
            return _Call("loader", name)
    if call is None and "lll_lock_wait_private" in names:
        family = next(filter(None, map(family_of, frames)), None)
        return _Call(_INTERNAL_LOCKS.get(family, "futex"), "__lll_lock_wait_private")
    return call


def _asleep(names: list[str]) -> bool:
    return any(names) and all(_SLEEP.search(name) for name in names if name)
