"""waitpid and waitid: a wait for one child, or for whichever ends first."""

from collections.abc import Sequence

from hangdog.capture.arch import SYSCALL_NAMES
from hangdog.capture.view import ProcessView, Syscall
from hangdog.capture.waits import layout, machine
from hangdog.capture.waits.owners import main_threads
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait


def child_wait(
    view: ProcessView, thread: Thread, call: Syscall, views: Sequence[ProcessView]
) -> Wait:
    children = [other for other in views if other.process.parent == view.process.id]
    wanted = _wanted(call)
    if wanted is None:
        return Wait(thread.id, "waitpid", "any child", main_threads(children))
    # The parent knows its child by the id in the parent's PID namespace.
    level = len(_ids(view)) if view.live else 0
    child = [other for other in children if _ids(other)[level - 1 : level] == [wanted]]
    pid = child[0].process.pid if child else wanted
    reason = None if child else "the child is not in this report"
    return Wait(thread.id, "waitpid", f"pid {pid}", main_threads(child), reason=reason)


def _wanted(call: Syscall) -> int | None:
    first, second = (argument & layout.INT_MASK for argument in call.args[:2])
    if SYSCALL_NAMES[call.number] == "waitid":
        return second if first == layout.P_PID else None
    return first if 0 < first <= layout.PID_MAX_LIMIT else None


def _ids(view: ProcessView) -> list[int]:
    pid = view.process.pid or 0
    return machine.ids(pid, pid)
