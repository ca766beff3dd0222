"""Takes one sample of some processes, in steps. A step that fails or hangs becomes a gap."""

import time
import weakref
from collections.abc import Callable
from functools import partial

from hangdog.capture import procfs, ranks
from hangdog.capture.abandon import Job
from hangdog.capture.pyspy import PySpy, embeds_python
from hangdog.capture.space import Images
from hangdog.capture.stacks import SEES_SLEEPERS
from hangdog.capture.target import Target, describe, threads_of
from hangdog.capture.tasks import Task
from hangdog.capture.waits import read_waits
from hangdog.errors import HangdogError
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Process

PATIENCE = 4.0  # seconds for one step, and more for a large job
_PATIENCE_PER_THREAD = 0.002
_HEAD_START = 0.25  # seconds for which a slow process holds up the next
_STUCK = "its memory or its files did not answer in time, as on a dead network mount"
_SLEEPERS_STOPPED = (
    "This kernel (gVisor?) does not show a sleeping thread's registers, so every thread was "
    "stopped briefly. A call such as epoll_wait may have failed with EINTR."
)


class Sampler:
    def __init__(self, spy: PySpy | None) -> None:
        self._spy = spy
        self._images: Images = weakref.WeakValueDictionary()
        self._targets: dict[str, Target] = {}  # by Process.id
        self._stuck: dict[str, Job[None]] = {}  # likewise; never more than one job for each

    def close(self) -> None:
        for target in self._targets.values():
            target.close()
        self._targets = {}

    def fill(
        self, snapshot: Snapshot, stats: dict[int, procfs.Stat], tasks: dict[int, dict[int, Task]]
    ) -> None:
        """`stats` and `tasks` are by pid. The tasks of a process that hangs us are given up."""
        self._snapshot = snapshot
        self._patience = PATIENCE + _PATIENCE_PER_THREAD * sum(map(len, tasks.values()))
        processes: dict[int, Process] = {}
        for pid, stat in stats.items():
            parent = processes.get(stat.parent)
            processes[pid] = describe(pid, stat, parent.id if parent else None)
        changed = {pid for pid in stats if not all(t.is_unwound for t in tasks[pid].values())}
        self._choose_targets(processes, tasks)
        self._step(lambda target: target.read_sleepers(processes[target.pid], tasks[target.pid]))
        for target in self._targets.values():
            if self._spy and target.pid in changed and embeds_python(target.space.maps.text):
                self._spy.start(target.pid)
        self._step(Target.read_runners)
        if self._spy:
            outputs = self._spy.finish(time.monotonic() + self._patience)
            self._step(lambda target: target.add_python(outputs.get(target.pid)))
        self._add_threads(processes, tasks)
        self._add_waits()
        snapshot.gaps += [gap for target in self._targets.values() for gap in target.gaps()]
        snapshot.notes += [] if SEES_SLEEPERS else [_SLEEPERS_STOPPED]

    def _choose_targets(
        self, processes: dict[int, Process], tasks: dict[int, dict[int, Task]]
    ) -> None:
        self._stuck = {key: job for key, job in self._stuck.items() if not job.wait()}
        targets = {}
        for pid, process in processes.items():
            if process.id in self._stuck:
                self._snapshot.gaps.append(f"no stacks for pid {pid}: {_STUCK}")
            elif any(task.state != "exited" for task in tasks[pid].values()):
                targets[process.id] = self._targets.pop(process.id, None) or Target(
                    pid, self._images
                )
        self.close()
        self._targets = targets

    def _step(self, action: Callable[[Target], None]) -> None:
        """Do it for each target, one after another unless one is slow. Drop those that fail."""
        deadline = time.monotonic() + self._patience
        jobs = {}
        for key, target in self._targets.items():
            jobs[key] = Job(partial(action, target))
            jobs[key].wait(min(deadline, time.monotonic() + _HEAD_START))
        deadline = max(deadline, time.monotonic() + _HEAD_START)
        for key, job in jobs.items():
            if not job.wait(deadline):
                self._stuck[key] = job
                self._drop(key, _STUCK)
                continue
            try:
                job.result()
            except (ProcessLookupError, FileNotFoundError):
                self._drop(key, None)  # it has exited, as children do
            except (HangdogError, OSError) as error:
                self._drop(key, str(error).replace("\n", ". ", 1).replace("\n", " "))
            except Exception as error:  # one odd process must not cost the report on the others
                self._drop(key, f"hangdog failed on it with {error!r}")

    def _drop(self, key: str, reason: str | None) -> None:
        target = self._targets.pop(key)
        if reason:
            self._snapshot.gaps.append(f"no stacks for pid {target.pid}: {reason}")

    def _add_threads(
        self, processes: dict[int, Process], tasks: dict[int, dict[int, Task]]
    ) -> None:
        snapshot = self._snapshot
        for pid, process in processes.items():
            target = self._targets.get(process.id)
            threads = target.threads if target else threads_of(process, tasks[pid])
            if threads:
                snapshot.processes.append(process)
                snapshot.threads += threads.values()
            if not target:
                tasks[pid] = {}
        ranks.label(snapshot.processes, snapshot.threads)

    def _add_waits(self) -> None:
        job = Job(partial(read_waits, list(self._targets.values())))
        if not job.wait(time.monotonic() + self._patience):
            self._snapshot.gaps.append("the locks could not be read: memory did not answer in time")
            return
        self._snapshot.waits = job.result()
        if holders := {holder for wait in self._snapshot.waits for holder in wait.holders}:
            self._step(lambda target: target.read_holders(holders))
