"""Tells the threads that wait for work from those worth a reader's attention."""

from hangdog.diagnosis.case import ENDING_WAITS, Case
from hangdog.diagnosis.frames import api_name, in_driver, is_nvidia
from hangdog.diagnosis.signs import sign_of
from hangdog.model.libc import is_system
from hangdog.model.threads import Thread

RESTING_WAITS = frozenset({"condvar", "semaphore", "barrier", "python-lock", "futex"})
# Parts of the names of system calls, and of their wrappers in a paste, that wait for work.
RESTING_CALLS = ("poll", "select", "sleep", "accept", "pause", "sigwait", "sigtimedwait", "cond_")
RESTING_PYTHON = frozenset({"wait", "select", "poll", "accept", "_worker", "serve_forever"})
POOLS = ("libgomp", "libiomp", "libomp", "libopenblas", "libscipy_openblas", "libtbb")


def idle_threads(case: Case) -> list[str]:
    holders = {
        holder
        for wait in case.wait_of.values()
        if wait.kind not in ENDING_WAITS
        for holder in wait.holders
    }
    verdicts: dict[object, bool] = {}
    idle = []
    for thread in case.snapshot.threads:
        if thread.id in case.explained or thread.id in holders:
            continue
        wait = case.wait_of.get(thread.id)
        kind = wait.kind if wait else None
        key = (thread.frames, thread.python_frames, thread.state, thread.syscall, kind)
        if key not in verdicts:
            verdicts[key] = _rests(thread, kind)
        if verdicts[key]:
            idle.append(thread.id)
    return idle


def is_helper(thread: Thread) -> bool:
    """A library's own background thread, which looks the same in health and in a hang."""
    sign = sign_of(thread)
    if sign and sign.activity == "helper":
        return True
    if not thread.frames or thread.python_frames or thread.truncated:
        return False
    # Only a stack that reaches the thread's start tells who started it: a paste may stop anywhere.
    if not is_system(thread.frames[-1]):
        return False
    rest = [frame for frame in thread.frames if not is_system(frame)]
    started_by_nvidia = bool(rest) and is_nvidia(rest[-1]) and not api_name(rest[-1])
    pooled = bool(rest) and all((frame.module or "").startswith(POOLS) for frame in rest)
    return started_by_nvidia or pooled


def _rests(thread: Thread, wait_kind: str | None) -> bool:
    if wait_kind and wait_kind not in RESTING_WAITS | ENDING_WAITS:
        return False
    if is_helper(thread):
        return True
    if sign := sign_of(thread):
        return sign.activity == "idle"
    if thread.state not in ("sleeping", None) or in_driver(thread):
        return False
    if wait_kind or thread.syscall == "futex":
        return True
    calls = [thread.syscall or "", *(frame.function or "" for frame in thread.frames[:3])]
    if any(part in call for call in calls for part in RESTING_CALLS):
        return True
    return bool(thread.python_frames) and thread.python_frames[0].function in RESTING_PYTHON
