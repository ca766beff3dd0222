"""Folds threads with the same stack into groups, in the order that a reader needs them."""

from typing import NamedTuple

from hangdog.model.labels import frame_label, python_label
from hangdog.model.report import Report
from hangdog.model.threads import Frame, Thread
from hangdog.model.waits import Wait


class Group(NamedTuple):
    threads: list[Thread]
    role: str  # "culprit", "victim", "active" or "idle"
    status: str

    @property
    def python_lines(self) -> list[str]:
        return [python_label(frame) for frame in self.threads[0].python_frames]


ROLES = ("culprit", "victim", "active", "idle")
PAGE = 4096


def fold_stacks(report: Report) -> list[Group]:
    roles = dict.fromkeys(report.idle, "idle")
    roles |= {thread: "victim" for finding in report.findings for thread in finding.victims}
    roles |= {thread: "culprit" for finding in report.findings for thread in finding.threads}
    waits = {wait.waiter: wait for wait in reversed(report.waits)}
    places: dict[tuple[Frame, ...], int] = {}
    numbers: dict[object, int] = {}
    groups: dict[object, Group] = {}
    for thread in report.threads:
        if (place := places.get(thread.frames)) is None:
            named = tuple((frame.module, _code_at(frame)) for frame in thread.frames)
            place = places[thread.frames] = numbers.setdefault(named, len(numbers))
        role = roles.get(thread.id, "active")
        status = _status(thread, waits.get(thread.id), role)
        key = (role, status, place, thread.python_frames, thread.truncated)
        if key not in groups:
            groups[key] = Group([], role, status)
        groups[key].threads.append(thread)
    # Among equals the rare stack comes first: the odd one out is the one to read.
    return sorted(groups.values(), key=lambda group: (ROLES.index(group.role), len(group.threads)))


def _code_at(frame: Frame) -> str | int:
    """The same code has other addresses in each process, but the same place in its page."""
    if frame.function or frame.offset is not None or frame.address is None:
        return frame_label(frame)
    return frame.address % PAGE


def _status(thread: Thread, wait: Wait | None, role: str) -> str:
    if wait and wait.kind not in ("gpu", "collective"):
        shown = wait.resource if role != "idle" else None
        return f"waiting: {wait.kind} {shown}" if shown else f"waiting: {wait.kind}"
    if thread.state == "sleeping" and thread.syscall:
        return f"in {thread.syscall}"
    return "spinning" if thread.motion == "spinning" else thread.state or ""


def frame_origin(frame: Frame) -> str:
    """What goes beside a frame's name."""
    named = frame.function or frame.offset is None
    origin = (frame.module or "") if named and frame_label(frame) != frame.module else ""
    return f"{origin} (inferred)".strip() if frame.inferred else origin


def nameless_libraries(groups: list[Group]) -> dict[str, str]:
    """Build id to library, for the frames that only its maker can name."""
    return {
        frame.build_id: frame.module
        for group in groups
        for frame in group.threads[0].frames
        if not frame.function and frame.build_id and frame.module
    }
