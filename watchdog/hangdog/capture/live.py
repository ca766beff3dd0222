"""Takes snapshots of live processes."""

from __future__ import annotations

import time
from collections.abc import Iterable

from hangdog.capture import access
from hangdog.capture.arch import require_supported
from hangdog.capture.pyspy import PySpy, runs_python
from hangdog.capture.subject import Subject
from hangdog.capture.tree import Tree

TYPE_CHECKING = False  # `typing` takes too long to import
if TYPE_CHECKING:
    from hangdog.capture.sampler import Sampler
    from hangdog.model.snapshot import Snapshot


class Capturer:
    """Each pid with its descendants. Keep one for repeated snapshots: it reuses what it knows.

    A process that is gone, closed to us or slow to answer is a gap in the snapshot, not an error.
    """

    def __init__(self, pids: Iterable[int], *, python: bool = True) -> None:
        require_supported()
        self._tree = Tree(map(access.process_of, pids))
        self._subjects: dict[tuple[int, int], Subject] = {}  # by pid and start time
        self._spy = PySpy() if python else None
        self._sampler: Sampler | None = None

    def snapshot(self) -> Snapshot:
        began = time.time(), time.monotonic()
        known, self._subjects = self._subjects, {}
        for pid, stat in self._tree.members().items():
            subject = known.get((pid, stat.started)) or Subject(pid, stat)
            self._subjects[pid, stat.started], subject.stat = subject, stat
            if self._spy and not subject.job and runs_python(pid):
                self._spy.start(pid)
            subject.begin_scan()
        # Imported only now, while py-spy and the scans are at work.
        from hangdog.capture.sampler import Sampler
        from hangdog.model.snapshot import Snapshot

        snapshot = Snapshot("live", *began)
        self._sampler = self._sampler or Sampler(self._spy)
        self._sampler.fill(snapshot, list(self._subjects.values()))
        present = {process.pid for process in snapshot.processes}
        snapshot.gaps += [f"pid {pid} has exited" for pid in self._tree.roots if pid not in present]
        return snapshot

    def close(self) -> None:
        if self._spy:
            self._spy.close()
        if self._sampler:
            self._sampler.close()

    def __enter__(self) -> Capturer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
