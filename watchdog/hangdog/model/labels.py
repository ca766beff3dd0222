"""What threads, ranks and frames are called in a report."""

from collections.abc import Iterable

from hangdog.model.ranges import numbers_label
from hangdog.model.threads import Frame, PythonFrame, Thread

MOST_NAMES = 4


class Labels:
    """Names each thread so that a reader can tell it from the others of one report."""

    def __init__(self, threads: Iterable[Thread]) -> None:
        self._many_processes = len({thread.process for thread in threads}) > 1

    def one(self, thread: Thread) -> str:
        if thread.name and thread.name == f"rank-{thread.rank}":
            return thread.name
        label = f"thread {thread.id if thread.tid is None else thread.tid}"
        if thread.name:
            label += f' "{thread.name}"'
        if thread.rank is not None:
            return f"{label} of rank {thread.rank}"
        if self._many_processes and thread.pid not in (None, thread.tid):
            return f"{label} of pid {thread.pid}"
        return label

    def many(self, threads: Iterable[Thread]) -> str:
        members = sorted(threads, key=lambda t: (t.rank is None, t.rank or 0, t.tid or 0))
        ranks = [thread.rank for thread in members if thread.rank is not None]
        few = len(members) <= MOST_NAMES
        if len(members) == 1 or (few and all(t.name == f"rank-{t.rank}" for t in members)):
            return ", ".join(map(self.one, members))
        if len(ranks) == len(members):
            one_each = len(set(ranks)) == len(ranks)
            return ("" if one_each else f"{len(members)} threads of ") + rank_label(ranks)
        names = {thread.name for thread in members}
        if few and len(names) > 1:
            return ", ".join(map(self.one, members))
        shown = members[:MOST_NAMES]
        ids = ", ".join(t.id if t.tid is None else str(t.tid) for t in shown)
        name = f' "{members[0].name}"' if len(names) == 1 and members[0].name else ""
        return f"threads {ids}{name}" if few else f"{len(members)} threads{name} ({ids}, …)"


def rank_label(ranks: Iterable[int]) -> str:
    return numbers_label("rank", ranks)


def frame_label(frame: Frame) -> str:
    if frame.function:
        return frame.function
    if frame.module and frame.offset is not None:
        return f"{frame.module}+{frame.offset:#x}"
    if frame.address is not None:
        return f"{frame.address:#x}"
    return frame.module or "?"


def python_label(frame: PythonFrame) -> str:
    line = "" if frame.line is None else f":{frame.line}"
    return f"{frame.function or '?'} ({frame.file or '?'}{line})"


def short_name(function: str) -> str:
    """A C++ name without its return type, template arguments and parameters."""
    if "(" not in function and "<" not in function:
        return function
    kept, depth = [], 0
    for character in function.replace("(anonymous namespace)::", ""):
        if character in "<(":
            depth += 1
        elif character in ">)":
            depth = max(0, depth - 1)
        elif not depth:
            kept.append(character)
    words = [word for word in "".join(kept).split() if word != "const" and word[0] not in "[&"]
    return words[-1] if words else function
