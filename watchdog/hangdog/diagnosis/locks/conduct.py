"""What a holder that waits for no lock is up to: at rest by design, at work, or stuck."""

from collections.abc import Sequence
from itertools import takewhile

from hangdog.diagnosis.frames import in_driver, innermost, is_interpreter, is_wrapper
from hangdog.diagnosis.locks.graph import SIGNAL_WAITS, Graph
from hangdog.model.labels import short_name
from hangdog.model.libc import family_of, is_system
from hangdog.model.report import State
from hangdog.model.threads import Frame, Thread
from hangdog.model.waits import Wait

# Parts of the names of system calls, and of their wrappers in a paste.
INPUT_CALLS = ("poll", "select", "recv", "read", "msgrcv", "receive")
TRANSFERS = ("read", "recv", "write", "send", "splice", "sync")
QUEUES = ("condvar", "semaphore", "python-lock", "futex", "pipe")
# A polling loop fits in this many bytes of code. A computation ranges further.
TIGHT_LOOP = 512
MOST_WRAPPERS = 4


def leads_pool(graph: Graph, holder: Thread, queue: Sequence[Wait]) -> bool:
    """One of a pool waits for work with the lock held, and its peers queue for their turn."""
    if graph.work_pending or queue[0].kind in ("gil", "loader", "once", "static-init", "malloc"):
        return False
    call = _call(holder)
    if "accept" in call:
        return True
    if holder.connection == "outgoing":
        return False  # it waits for a server, and the others for the connection
    own = graph.case.wait_of.get(holder.id)
    waits_for_work = own.kind in QUEUES if own else any(part in call for part in INPUT_CALLS)
    return waits_for_work and all(is_peer(holder, graph.threads[wait.waiter]) for wait in queue)


def _call(thread: Thread) -> str:
    if thread.syscall and thread.syscall != "restart_syscall":
        return thread.syscall
    names = [frame.function or "" for frame in thread.frames[:3]]
    return " ".join(name.replace("thread", "") for name in names)  # which has "read" in it


def is_peer(holder: Thread, waiter: Thread) -> bool:
    """Whether the holder is in the function in which the waiter asks for the lock."""
    if holder.python_frames and waiter.python_frames:
        top = waiter.python_frames[0]
        return any((f.function, f.file) == (top.function, top.file) for f in holder.python_frames)
    own = {_function(frame) for frame in holder.frames}
    takers = list(filter(_is_program, waiter.frames))
    # Without names, the first few frames may be the lock's wrappers.
    depth = 1 if takers and takers[0].function else MOST_WRAPPERS
    return any(_function(frame) in own for frame in takers[:depth])


def _is_program(frame: Frame) -> bool:
    runtime = is_system(frame) or is_wrapper(frame) or is_interpreter(frame)
    locks = "lock" in short_name(frame.function or "").lower().replace("block", "")
    return not (runtime or locks or frame.function == "_start")


def _function(frame: Frame) -> object:
    return frame.module, frame.entry or frame.function or frame.address


def state_of(graph: Graph, holder: Thread) -> State:
    """What it makes of a lock that it has kept through all the samples."""
    if holder.motion is None:
        return "unknown"
    if holder.motion == "moving" or _computes(graph, holder) or _transfers(holder):
        return "slow"
    return "unknown" if _helpers_work(graph, holder) else "stall"


def _computes(graph: Graph, holder: Thread) -> bool:
    """It stays in one function, but that is an interpreter's loop or the like, and no spin."""
    if holder.motion != "spinning" or in_driver(holder):
        return False
    if any(map(_works_in_libc, graph.case.views(holder))):
        return True
    frames = (innermost(view.frames) for view in graph.case.views(holder))
    places = [f.address for f in frames if f and f.address and not is_interpreter(f)]
    return bool(places) and max(places) - min(places) > TIGHT_LOOP


def _works_in_libc(thread: Thread) -> bool:
    """It formats or allocates. The calls of a loop that only waits all have names."""
    inside = list(takewhile(is_system, thread.frames))
    if not inside or thread.syscall or "vdso" in (inside[0].module or ""):
        return False
    is_deep = len(inside) > 1 and not inside[-1].function  # a nameless leaf may be just strcmp
    return is_deep or family_of(inside[-1]) in ("malloc", "stdio")


def _transfers(holder: Thread) -> bool:
    """A read or a write that keeps returning is moving data."""
    return holder.motion == "polling" and any(part in (holder.syscall or "") for part in TRANSFERS)


def _helpers_work(graph: Graph, holder: Thread) -> bool:
    """It may be waiting for a result from the threads or children that are computing."""
    call = _call(holder)
    if holder.motion == "spinning" or "sleep" in call or call in SIGNAL_WAITS:
        return False
    case = graph.case
    threads = (t for process in case.family_tree(holder.process) for t in case.threads_of[process])
    return any(t.motion == "moving" and t.state == "running" for t in threads)
