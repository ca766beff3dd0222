"""Finds the descendants of some processes."""

import os
from collections.abc import Iterable

from hangdog.capture import procfs


class Tree:
    """The given processes and all below them, except for hangdog itself and what it started."""

    def __init__(self, pids: Iterable[int]) -> None:
        # With their start times, so that a reused pid is not mistaken for them.
        self.roots = {
            pid: s.started if (s := procfs.stat(f"/proc/{pid}")) else None for pid in pids
        }
        # A process never moves into a tree, so one look at an outsider is enough. The inode of its
        # folder tells it from a later owner of its pid.
        self._outsiders: set[tuple[str, int]] = set()

    def members(self) -> dict[int, procfs.Stat]:
        """By pid, parents before their children."""
        entries = {(e.name, e.inode()) for e in os.scandir("/proc") if e.name.isdigit()}
        stats = {
            int(name): stat
            for name, _ in entries - self._outsiders
            if (stat := procfs.stat(f"/proc/{name}"))
        }
        stats.pop(os.getpid(), None)
        children: dict[int, list[int]] = {}
        for pid in sorted(stats):
            children.setdefault(stats[pid].parent, []).append(pid)
        roots = [p for p, began in self.roots.items() if p in stats and stats[p].started == began]
        below = set(_descend([c for root in roots for c in children.get(root, ())], children))
        members = {p: stats[p] for p in _descend([p for p in roots if p not in below], children)}
        # Only those whose ancestors we saw: one whose parent has just died may yet turn up inside.
        outside = [0, os.getpid(), *(int(name) for name, _ in entries & self._outsiders)]
        settled = set(_descend(outside, children)).difference(members)
        self._outsiders = {entry for entry in entries if int(entry[0]) in settled}
        return members


def _descend(queue: list[int], children: dict[int, list[int]]) -> list[int]:
    unvisited = dict(children)
    for pid in queue:
        queue += unvisited.pop(pid, ())
    return queue
