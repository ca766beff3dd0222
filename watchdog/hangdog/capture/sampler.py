"""Takes one sample of some processes, in steps. A step that fails or hangs becomes a gap."""

import time
import weakref
from collections.abc import Callable
from functools import partial

from hangdog.capture import ranks
from hangdog.capture.abandon import Job
from hangdog.capture.pyspy import PySpy
from hangdog.capture.space import Images
from hangdog.capture.stacks import SEES_SLEEPERS
from hangdog.capture.subject import Subject
from hangdog.capture.target import Target, describe, threads_of
from hangdog.capture.tasks import survey
from hangdog.capture.waits import read_waits
from hangdog.errors import HangdogError
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Process
from hangdog.model.waits import Wait, lock_holders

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
        self._targets: dict[Subject, Target] = {}  # those that have come through every step
        self._stuck: dict[Subject, Job | None] = {}
        self._lock_reader: Job | None = None
        self._has_sampled = False

    def close(self) -> None:
        for target in self._targets.values():
            target.close()
        self._targets = {}

    def fill(self, snapshot: Snapshot, subjects: list[Subject]) -> None:
        """`subjects` has parents before their children, and each has begun its scan."""
        self._gaps = snapshot.gaps
        self._patience = PATIENCE + _PATIENCE_PER_THREAD * sum(s.stat.threads for s in subjects)
        ids = {subject.pid: subject.id for subject in subjects}
        processes = {s: describe(s, ids.get(s.stat.parent)) for s in subjects}
        self._choose_targets(subjects)
        self._step(lambda target: target.begin(processes[target.subject]))
        self._start_spies()
        self._step(Target.read_stacks)
        self._start_spies()  # again: only its stack shows that a native thread has entered Python
        if self._spy and (outputs := self._spy.finish(time.monotonic() + self._patience)):
            self._step(lambda target: target.take_python(outputs.get(target.pid)))
        self._add_threads(snapshot, processes)
        snapshot.waits = self._read_waits()
        holders = lock_holders(snapshot.waits)
        if any(not thread.frames and thread.id in holders for thread in snapshot.threads):
            self._step(lambda target: target.read_holders(holders))
        if self._has_sampled:
            self._watch_cuda_calls(holders)
        self._has_sampled = True
        snapshot.gaps += [gap for target in self._targets.values() for gap in target.gaps()]
        snapshot.notes += [] if SEES_SLEEPERS else [_SLEEPERS_STOPPED]

    def _choose_targets(self, subjects: list[Subject]) -> None:
        known = self._targets
        self._targets = {
            s: known.pop(s) if s in known else Target(s, self._images) for s in subjects
        }
        for target in known.values():
            target.close()
        stuck, self._stuck = self._stuck, {}
        for subject in subjects:
            if stuck.get(subject) is subject.job:
                self._give_up(subject)  # at once: it has had its time
        self._await(time.monotonic() + self._patience)
        for subject in list(self._targets):
            if all(task.state == "exited" for task in subject.tasks.values()):
                self._drop(subject, None).close()

    def _start_spies(self) -> None:
        for target in self._targets.values():
            if self._spy and target.needs_python():
                self._spy.start(target.pid)

    def _step(self, action: Callable[[Target], None]) -> None:
        """Do it for each target, one after another unless one is slow."""
        deadline = time.monotonic() + self._patience
        for subject, target in self._targets.items():
            subject.job = Job(partial(action, target))
            subject.job.wait(min(deadline, time.monotonic() + _HEAD_START))
        self._await(max(deadline, time.monotonic() + _HEAD_START))

    def _await(self, deadline: float) -> None:
        """Drop the targets whose jobs fail or hang. One odd process must not cost us the others."""
        for subject in list(self._targets):
            assert subject.job
            if not subject.job.wait(deadline):
                self._give_up(subject)
            elif error := subject.job.error:
                self._drop(subject, _explain(error)).close()

    def _give_up(self, subject: Subject) -> None:
        self._stuck[subject] = subject.job
        self._drop(subject, _STUCK)

    def _drop(self, subject: Subject, reason: str | None) -> Target:
        if reason:
            self._gaps.append(f"no stacks for pid {subject.pid}: {reason}")
        return self._targets.pop(subject)

    def _add_threads(self, snapshot: Snapshot, processes: dict[Subject, Process]) -> None:
        for subject, process in processes.items():
            if target := self._targets.get(subject):
                threads = target.publish()
            else:
                threads = threads_of(process, survey(subject.pid, {}))
            if threads:
                snapshot.processes.append(process)
                snapshot.threads += threads.values()
        ranks.label(snapshot.processes, snapshot.threads)

    def _watch_cuda_calls(self, holders: set[str]) -> None:
        """Not those of a lock's holders: the lock itself tells whether they get anywhere."""
        inside = [(target, task) for target in self._targets.values() for task in target.in_cuda()]
        if not inside:
            return
        from hangdog.capture.cuda_returns import Call, watch

        calls = [
            Call(
                target.threads[task.tid],
                task.return_slot,
                task.last_frames,
                target.read,
                partial(target.stack_pointer, task),
            )
            for target, task in inside
            if task.return_slot and task.id not in holders
        ]
        Job(partial(watch, calls)).wait(time.monotonic() + self._patience)

    def _read_waits(self) -> list[Wait]:
        views, waits = list(self._targets.values()), list[Wait]()
        if self._lock_reader is None or self._lock_reader.wait():
            self._lock_reader = job = Job(lambda: waits.extend(read_waits(views)))
            if job.wait(time.monotonic() + self._patience):
                self._gaps += [f"the locks were not read: {job.error!r}"] if job.error else []
                return waits
        self._gaps.append("the locks were not read: a process's memory did not answer in time")
        return []


def _explain(error: Exception) -> str | None:
    if isinstance(error, ProcessLookupError | FileNotFoundError):
        return None  # it has exited, as children do
    if isinstance(error, HangdogError):
        return f"{error.cause}. {error.remedy or ''}".replace("\n", " ")
    return str(error) if isinstance(error, OSError) else f"hangdog failed with {error!r}"
