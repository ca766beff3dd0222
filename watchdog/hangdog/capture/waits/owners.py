"""From the id in a lock to a thread of the report, or to what became of it."""

from collections.abc import Iterable, Sequence
from itertools import chain

from hangdog.capture import procfs
from hangdog.capture.view import Mapping, ProcessView
from hangdog.capture.waits import machine
from hangdog.capture.waits.pthreads import ENDED
from hangdog.capture.waits.sleeper import Lock
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

_UNSEEN = "a process that we cannot see shares its memory, as from another container"


def name_owner(
    wait: Wait,
    lock: Lock,
    view: ProcessView,
    views: Sequence[ProcessView],
    *,
    waits_for_itself: bool,
) -> None:
    """Fill in the holder of a lock that records one."""
    assert lock.owner
    # A robust mutex calls itself shared wherever it lies, so ask the memory. A core cannot tell.
    mapping = view.mapping_at(lock.address) if lock.shared and view.live else None
    shared = mapping if mapping and mapping.permissions.endswith("s") else None
    if shared and waits_for_itself and machine.is_shared_unseen(shared):
        wait.reason = f"it names thread {lock.owner}, but {_UNSEEN}, where ids may be the same"
    elif holder := _thread(view, lock.owner):
        wait.holders = [holder.id]
    elif shared:
        _look_elsewhere(wait, lock.owner, shared, views)
    elif lock.kind == "join" or _born_since(view, lock.owner):
        wait.reason = "the thread started or ended during the scan"
    elif lock.shared and not view.live:
        wait.recorded_holder = lock.owner
        wait.reason = f"thread {lock.owner} is not in this core; it may be in another process"
    else:
        _mark_gone(wait, lock.owner, view)


def note_fork(wait: Wait, view: ProcessView) -> None:
    """A lock with no recorded holder, in a lone thread forked from a parent that has more."""
    if len(view.threads) > 1 or wait.holders or wait.shared or not view.live:
        return
    parent = machine.forked_from(view.process.pid or 0)
    if parent and len(procfs.thread_ids(parent)) > 1:
        wait.abandoned, wait.evidence, wait.suspects = "forked", "inferred", []
        wait.reason = f"it records no holder, and the fork left the threads of pid {parent} behind"


def main_threads(views: Iterable[ProcessView]) -> list[str]:
    """Where a whole process is waited for, its main thread stands for it."""
    found = (view.threads.get(view.process.pid or 0) for view in views)
    return [thread.id for thread in found if thread]


def _thread(view: ProcessView, owner: int) -> Thread | None:
    thread = view.threads.get(view.outer_tid(owner) or 0)
    return thread if thread and thread.state != "exited" else None


def _born_since(view: ProcessView, owner: int) -> bool:
    if not view.live or not (pid := view.process.pid):
        return False
    unseen = [tid for tid in procfs.thread_ids(pid) if tid not in view.threads]
    return machine.thread_called(pid, owner, unseen) is not None


def _mark_gone(wait: Wait, owner: int, view: ProcessView) -> None:
    """Outside its process an id means nothing to a private lock, even if it has been reused."""
    pid = view.process.pid or 0
    parent = machine.forked_from(pid) if view.live else None
    wait.recorded_holder = None if owner == ENDED else owner
    if parent and (tid := machine.thread_called(parent, owner)):
        wait.abandoned = "forked"
        wait.reason = f"thread {tid} of the parent, pid {parent}, held it at the fork"
    elif parent and owner < (machine.ids(pid, pid) or [pid])[-1]:  # older than this process
        wait.abandoned = "forked"
        wait.reason = "its holder is not in this process, which was forked and did not exec"
    else:
        wait.abandoned = "exited"
        who = "its holder" if owner == ENDED else f"thread {owner}"
        wait.reason = f"{who} is no longer in this process"


def _look_elsewhere(wait: Wait, owner: int, memory: Mapping, views: Sequence[ProcessView]) -> None:
    """The owner must be in a process that maps the same memory: an id alone may be reused."""
    for view in views:
        if (holder := _thread(view, owner)) and machine.maps(view.process.pid or 0, memory):
            wait.holders = [holder.id]
            return
    wait.recorded_holder = owner
    # /proc/TID answers for any thread, so in our own PID namespace the first try settles it.
    for pid in chain([owner], procfs.numbered()):
        shares = machine.maps(pid, memory)
        if shares is not False and (tid := machine.thread_called(pid, owner)):
            who = f"thread {tid} of pid {procfs.number(f'/proc/{tid}/status', 'Tgid')}"
            wait.recorded_holder = tid
            wait.reason = f"it names {who}, " + ("outside this dump" if shares else "closed to us")
            return
    if machine.is_shared_unseen(memory):
        wait.recorded_holder = None  # it is no id of ours
        wait.reason = f"it names thread {owner}, and {_UNSEEN}"
        return
    wait.abandoned = "exited"
    wait.reason = f"thread {owner} is in none of the visible processes that share its memory"
