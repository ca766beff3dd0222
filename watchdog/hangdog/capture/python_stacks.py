"""Puts Python frames, from py-spy or PyStack, under their native threads."""

import msgspec
from msgspec import Struct

from hangdog.capture.procfs import text
from hangdog.capture.view import ProcessView
from hangdog.capture.waits.pthreads import inner_tid
from hangdog.model.threads import PythonFrame


class PythonStack(Struct):
    frames: tuple[PythonFrame, ...]
    holds_gil: bool
    name: str | None


_NO_PYTHON = PythonStack((), False, None)


class _Frame(Struct, frozen=True):
    name: str
    filename: str
    line: int


class _Thread(Struct):
    thread_id: int  # the pthread_t
    owns_gil: bool
    frames: tuple[_Frame, ...]
    thread_name: str | None = None


def attach(stacks: dict[int, PythonStack], view: ProcessView) -> None:
    for tid, thread in view.threads.items():
        stack = stacks.get(tid, _NO_PYTHON)
        thread.python_frames, thread.holds_gil, name = stack.frames, stack.holds_gil, stack.name
        # Before 3.14, Python does not tell the kernel its threads' names.
        if name and name != "MainThread" and thread.name in (None, view.process.name):
            thread.name = name


def from_py_spy(output: bytes, view: ProcessView) -> dict[int, PythonStack]:
    """By tid. Raises ValueError with py-spy's own reason where it gave no stacks."""
    try:
        threads = msgspec.json.decode(output, type=list[_Thread])
    except (msgspec.DecodeError, UnicodeError):
        if output.startswith(b"["):
            raise ValueError("py-spy's answer could not be read") from None
        reason = text(output).strip().partition("\n")[0].removeprefix("Error: ")[:200]
        raise ValueError(reason or "py-spy ended without an answer") from None
    stacks: dict[int, PythonStack] = {}
    for thread in threads:
        # Its own `os_thread_id` is null before Python 3.11, and stale after a fork.
        tid = view.outer_tid(inner_tid(view, thread.thread_id) or 0)
        # A thread has one state for each interpreter that it has entered.
        if tid and (thread.frames or tid not in stacks):
            frames = tuple(map(_python_frame, thread.frames))
            stacks[tid] = PythonStack(frames, thread.owns_gil, thread.thread_name)
    return stacks


def _python_frame(frame: _Frame) -> PythonFrame:
    # From 3.11 on it adds the class. Tracebacks do not, and a hang should look the same in both.
    return PythonFrame(frame.name.rpartition(".")[2], frame.filename, frame.line or None)
