"""Who may hold a lock that records no holder, judged from the other threads' stacks."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import dropwhile, pairwise

from hangdog.capture.view import ProcessView
from hangdog.capture.waits import code
from hangdog.capture.waits.memory import pointers
from hangdog.capture.waits.site import is_glibc
from hangdog.capture.waits.sleeper import Lock, Sleeper
from hangdog.model.libc import family_of
from hangdog.model.threads import Frame, Thread
from hangdog.model.waits import Wait

_STACK = 1 << 16  # bytes of a stack to search
_TOO_MANY = 16  # more suspects than this say nothing


def infer_holder(wait: Wait, lock: Lock, sleeper: Sleeper, queue: set[int]) -> None:
    """Fill in a holder where the stacks point to just one thread, and suspects otherwise.

    `queue` holds the tids of all that wait for this lock.
    """
    view = sleeper.view
    if lock.readers:
        _suspect(wait, _readers(view, lock, queue))
    elif lock.kind == "once":
        _settle(wait, _running_once(sleeper), "it runs this once flag's routine")
    elif lock.kind == "static-init":
        inside = _threads_with(view, lambda frame: code.initialises(view, frame, lock.address))
        _settle(wait, inside, "it is inside this static's initialiser")
    elif sleeper.site.call and sleeper.futex.plain and sleeper.site.family in (None, "malloc"):
        _infer_internal(wait, sleeper, queue)


def _settle(wait: Wait, threads: list[Thread], reason: str) -> None:
    if len(threads) == 1:
        wait.holders, wait.evidence = [threads[0].id], "inferred"
        wait.reason = f"{wait.reason}; {reason}"
    else:
        _suspect(wait, threads)


def _suspect(wait: Wait, threads: list[Thread]) -> None:
    wait.suspects = [thread.id for thread in threads] if len(threads) <= _TOO_MANY else []


def _threads_with(view: ProcessView, test: Callable[[Frame], bool]) -> list[Thread]:
    passes = cache(lambda frame: not is_glibc(frame) and test(frame))
    return [thread for thread in view.threads.values() if any(map(passes, thread.frames))]


def _stack(view: ProcessView, thread: Thread) -> list[int] | None:
    call = view.syscalls.get(thread.tid or 0)
    mapping = view.mapping_at(call.sp) if call else None
    return pointers(view, call.sp, min(_STACK, mapping.end - call.sp)) if call and mapping else None


def _outer_glibc_frames(thread: Thread) -> Iterator[Frame]:
    """glibc's frames that have called back into the program, or that a signal interrupted."""
    return filter(is_glibc, dropwhile(is_glibc, thread.frames))


def _readers(view: ProcessView, lock: Lock, queue: set[int]) -> list[Thread]:
    """Those whose code or stack names the lock. A waiter may hold it too, if it takes it twice."""
    by_code = {
        t.tid for t in _threads_with(view, lambda f: lock.address in code.addresses(view, f))
    }
    others = [
        thread
        for tid, thread in view.threads.items()
        if tid not in queue and (tid in by_code or lock.address in (_stack(view, thread) or ()))
    ]
    return (
        others if len(others) >= lock.readers else others + [view.threads[t] for t in sorted(queue)]
    )


def _running_once(sleeper: Sleeper) -> list[Thread]:
    """Threads under pthread_once with this flag on their stack, beside its clean-up handler."""
    view, flag = sleeper.view, sleeper.futex.address
    function = sleeper.thread.frames[0].entry
    library = view.mapping_at(sleeper.call.pc)

    def has_handler(stack: list[int]) -> bool:
        return any(
            word == flag and view.mapping_at(before) == library for before, word in pairwise(stack)
        )

    inside = [
        (thread, _stack(view, thread))
        for thread in view.threads.values()
        if function and any(frame.entry == function for frame in thread.frames[1:])
    ]
    proven = [thread for thread, stack in inside if stack and has_handler(stack)]
    # A running thread's stack is not at hand, but someone must be running the routine.
    return proven or [thread for thread, stack in inside if stack is None]


def _infer_internal(wait: Wait, sleeper: Sleeper, queue: set[int]) -> None:
    """glibc holds its own locks only within a call, so the holder is inside a like call."""
    site = sleeper.site

    def alike(frame: Frame) -> bool:
        return family_of(frame) == "malloc" if site.family else frame.function == site.call

    threads = [
        thread
        for tid, thread in sleeper.view.threads.items()
        if any(
            map(
                alike,
                _outer_glibc_frames(thread) if tid in queue else filter(is_glibc, thread.frames),
            )
        )
    ]
    _settle(wait, threads, f"it alone is inside {'malloc' if site.family else site.call} as well")
