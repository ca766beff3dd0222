"""Which processes are watched, as they come and go."""

import os
import re
import signal
from collections.abc import Iterable

from hangdog.capture import procfs
from hangdog.capture.tree import Tree
from hangdog.sidecar import proc

# Our own command line holds the pattern, and so does that of a shell that started us.
_WATCHDOG = re.compile(r"(^|[ /'\"])hangdog['\"]? +(watch|run) ")
_YOUNG, _TURNS = 3, 4  # in searches


class Targets:
    """Some processes, or all whose command line matches, each with its descendants."""

    def __init__(self, pids: Iterable[int] = (), pattern: re.Pattern[str] | None = None) -> None:
        self._pattern = pattern
        self._tree = Tree(pids)
        self._searches = 0
        self._first_seen: dict[int, int] = {}  # in which search, by pid
        self.roots = {pid: at for pid, at in self._tree.roots.items() if at is not None}
        self.members: dict[int, procfs.Stat] = {}  # parents before their children

    @property
    def can_return(self) -> bool:
        return self._pattern is not None

    def lost_one(self) -> bool:
        """Cheap enough for every tick, which `refresh` is not on a crowded machine."""
        return not all(is_alive(pid, started) for pid, started in self.roots.items())

    def are_dying(self) -> bool:
        """The waits of a killed server end before it does."""
        return all(_is_dying(pid, started) for pid, started in self.roots.items())

    def refresh(self) -> None:
        roots = {pid: started for pid, started in self.roots.items() if is_alive(pid, started)}
        self._use(roots)
        if self._pattern and (found := self._search(self._pattern)):
            self._use(roots | found)
            # A launcher may match as well as its children do.
            self.roots = {
                pid: started
                for pid, started in self.roots.items()
                if pid in self.members and self.members[pid].parent not in self.members
            }

    def _use(self, roots: dict[int, int]) -> None:
        self.roots = roots
        if roots != self._tree.roots:
            self._tree = Tree(())
            self._tree.roots.update(roots)
        self.members = self._tree.members() if roots else {}

    def _search(self, pattern: re.Pattern[str]) -> dict[int, int]:
        self._searches += 1
        pids = procfs.numbered()
        self._first_seen = {pid: self._first_seen.get(pid, self._searches) for pid in pids}
        found = {}
        for pid, first in self._first_seen.items():
            # A new process may yet call exec. The old ones take turns.
            is_due = self._searches - first < _YOUNG or (self._searches + pid) % _TURNS == 0
            if pid in self.members or not is_due:
                continue
            line = proc.command_line(pid)
            if line and pattern.search(line) and not _WATCHDOG.search(line):
                stat = procfs.stat(f"/proc/{pid}")
                if stat and os.getpid() not in (pid, stat.parent):
                    found[pid] = stat.started
        return found


def _is_dying(pid: int, started: int) -> bool:
    masks = (procfs.number(f"/proc/{pid}/status", key, 16) or 0 for key in ("SigPnd", "ShdPnd"))
    return any(mask >> signal.SIGKILL - 1 & 1 for mask in masks) or not is_alive(pid, started)


def is_alive(pid: int, started: int) -> bool:
    """The start time tells a process from a later owner of its pid."""
    stat = procfs.stat(f"/proc/{pid}/task/{pid}")
    if stat is None or stat.started != started:
        return False
    return stat.state not in b"ZX" or procfs.live_folder(pid) is not None
