"""One process under observation, before any of its stacks is unwound."""

from hangdog.capture.abandon import Job
from hangdog.capture.procfs import Stat
from hangdog.capture.tasks import Task, survey


class Subject:
    def __init__(self, pid: int, stat: Stat) -> None:
        self.pid, self.stat = pid, stat
        self.id = f"p{pid}.{stat.started}"
        self.tasks: dict[int, Task] = {}
        self.job: Job | None = None  # the latest; a process that hangs one is given no other

    def begin_scan(self) -> None:
        if self.job is None or self.job.wait():
            self.job = Job(self._scan)

    def _scan(self) -> None:
        self.tasks = survey(self.pid, self.tasks, stacks=True)
