"""Who holds the GIL, the loader's lock or another lock, where only pasted stacks can tell.

A wrong holder is worse than none, so one is named only if no other thread could be it.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hangdog.diagnosis.frames import in_driver, innermost, is_interpreter, is_wrapper
from hangdog.model.libc import is_system, plain_name
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

# These hold the loader's lock while they call constructors, destructors or a callback.
LOADER_CALLS = ("dlopen", "dl_open", "dlmopen", "dlclose", "dl_close", "dl_iterate_phdr")


def with_holders(sample: Snapshot) -> Snapshot:
    if sample.source != "text" or not sample.waits:
        return sample
    threads = {thread.id: thread for thread in sample.threads}
    peers: dict[str, list[Thread]] = defaultdict(list)
    for thread in sample.threads:
        peers[thread.process].append(thread)
    queues: dict[tuple[str, str, str | None], list[Wait]] = defaultdict(list)
    for wait in sample.waits:
        if wait.evidence == "inferred" and not wait.holders and wait.waiter in threads:
            queues[threads[wait.waiter].process, wait.kind, wait.resource].append(wait)
    waits = {wait.waiter: wait for wait in sample.waits}
    callers = {process: _by_function(members) for process, members in peers.items()}
    for (process, kind, _), queue in queues.items():
        waiters = {wait.waiter for wait in queue}
        if kind in ("mutex", "rwlock"):
            suspects = _suspects(threads[queue[0].waiter], waiters, callers[process])
            waits |= {wait.waiter: replace(wait, suspects=suspects) for wait in queue}
        elif kind in ("gil", "loader"):
            others = [thread for thread in peers[process] if thread.id not in waiters]
            holders, reason = _gil(others) if kind == "gil" else _loader(others)
            if len(holders) == 1:
                found = [holders[0].id]
                waits |= {w.waiter: replace(w, holders=found, reason=reason) for w in queue}
    return replace(sample, waits=list(waits.values()))


def _gil(threads: Sequence[Thread]) -> tuple[list[Thread], str]:
    if marked := [thread for thread in threads if thread.holds_gil]:
        return marked, "the dump marks it so"
    reason = "no other thread runs Python code or is in native code that Python called"
    # Without headers the text may be a few chosen threads, and the holder not among them.
    return [thread for thread in threads if thread.tid and _may_hold_gil(thread)], reason


def _may_hold_gil(thread: Thread) -> bool:
    """The interpreter lets go of the GIL before it blocks. An extension need not."""
    evaluates = any("PyEval_EvalFrame" in (frame.function or "") for frame in thread.frames)
    if not evaluates or thread.holds_gil is False:
        return False
    inner = innermost(thread.frames)
    if inner is None or inner is thread.frames[0]:
        return True
    return bool(inner.module) and not (is_interpreter(inner) or _is_standard(inner.module or ""))


def _is_standard(module: str) -> bool:
    return module.startswith(("select.", "_socket.", "_ssl.", "_queue.", "_multiprocessing."))


def _loader(threads: Sequence[Thread]) -> tuple[list[Thread], str]:
    reason = "the loader has called its code, and no other thread's"
    return list(filter(_called_by_loader, threads)), reason


def _called_by_loader(thread: Thread) -> bool:
    own_code = False
    for frame in thread.frames:
        if own_code and plain_name(frame).startswith(LOADER_CALLS):
            return True
        own_code = own_code or not is_system(frame)
    return False


def _by_function(threads: Sequence[Thread]) -> dict[str, list[str]]:
    inside: dict[str, list[str]] = defaultdict(list)
    for thread in threads:
        for function in {frame.function for frame in thread.frames if frame.function}:
            inside[function].append(thread.id)
    return inside


def _suspects(waiter: Thread, waiters: set[str], inside: dict[str, list[str]]) -> list[str]:
    """The one other thread in the function that takes the lock, which may also be past it."""
    if in_driver(waiter):
        return []
    taker = next((f for f in waiter.frames if not (is_system(f) or is_wrapper(f))), None)
    members = inside.get(taker.function or "", []) if taker else []
    if len(members) > len(waiters) + 1:
        return []
    others = [thread for thread in members if thread not in waiters]
    return others if len(others) == 1 else []
