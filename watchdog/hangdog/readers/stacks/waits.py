"""The waits that frames show by their names. Text has no lock to read, so all are inferred."""

import re
from collections.abc import Sequence
from functools import lru_cache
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
_MODES: dict[str | None, Literal["read", "write"]] = {"rd": "read", "wr": "write"}
_GIL = frozenset(
    {"take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "PyGILState_Ensure"}
    | {"PyEval_AcquireLock", "PyThreadState_Attach"}
)
_LOADER = re.compile(r"dl(?:m?open|v?sym|close|addr)|dl_|cxa_thread_atexit|tls_get_addr")
_SLEEP = re.compile(r"futex|wait|sleep|poll|select|accept|pause|pthread_\w{0,20}(?:lock|join)$")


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


def is_asleep(frames: Sequence[Frame]) -> bool:
    return any(_SLEEP.search(plain_name(frame)) for frame in frames[: _libc_depth(frames[:4])])


def _libc_depth(frames: Sequence[Frame]) -> int:
    """Under a named call, a frame with neither name nor library is a stripped program's."""
    named = False
    for depth, frame in enumerate(frames):
        if not is_system(frame) or (named and not (frame.function or frame.module)):
            return depth
        named = named or bool(frame.function)
    return len(frames)


@lru_cache(maxsize=4096)
def _call(frames: tuple[Frame, ...]) -> _Call | None:
    depth = _libc_depth(frames)
    if not depth:
        return None
    names, callers = [plain_name(frame) for frame in frames[:depth]], frames[depth : depth + 3]
    call = _libc_call(names)
    if call is None and "lll_lock_wait_private" in names:
        family = next(filter(None, map(family_of, frames[: depth + 2])), None)
        call = _Call(_INTERNAL_LOCKS.get(family, "futex"), "__lll_lock_wait_private")
    # A stripped library may not even name the wait.
    if call is None or call.kind in ("condvar", "semaphore"):
        call = _runtime_call(call, callers) or call
    return call and call._replace(module=callers[0].module if callers else None)


def _libc_call(names: list[str]) -> _Call | None:
    """The outermost call decides: a condition variable's wait ends by locking its mutex."""
    call = None
    for depth, name in enumerate(names):
        for kind, pattern in _CALLS.items():
            if found := pattern.match(name):
                # pthread_once also runs the routine, which may itself wait.
                running = any(inner and "futex" not in inner for inner in names[:depth])
                if kind != "once" or not running:
                    call = _Call(kind, found[0], _MODES.get(found.groupdict().get("mode")))
        if call and call.kind == "mutex" and _LOADER.match(name):
            return _Call("loader", name)
    return call


def _runtime_call(inner: _Call | None, callers: Sequence[Frame]) -> _Call | None:
    """The locks that CPython and the C++ runtime build on glibc's waits."""
    for name in map(plain_name, callers):
        if name in _GIL or "gil_scoped_acquire" in name:
            return _Call("gil", name)
    for name in map(plain_name, callers):
        if name.startswith(("PyThread_acquire_lock", "PyParkingLot_")):
            return _Call("python-lock", name.removesuffix("_timed"))
    if callers and plain_name(callers[0]) == "cxa_guard_acquire":
        return _Call("static-init", "__cxa_guard_acquire")
    # py-spy hides take_gil, and a stripped interpreter has no name for it.
    interpreter = callers and (callers[0].module or "").startswith(("libpython", "python"))
    if interpreter and inner and inner.name == "pthread_cond_timedwait":
        return _Call("gil", "the interpreter in pthread_cond_timedwait")
    return None
