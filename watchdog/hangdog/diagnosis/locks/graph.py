"""The host waits of the last sample, and what the earlier samples say of each."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.idle import RESTING_WAITS
from hangdog.model.threads import Thread
from hangdog.model.waits import THREAD_LOCKS, Wait, has_holder

SIGNAL_WAITS = ("pause", "rt_sigsuspend", "rt_sigtimedwait")


class Graph:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.threads = case.threads
        self.samples = [sample for sample in case.samples if sample.threads]
        self._samples_of = Counter(p for s in self.samples for p in {t.process for t in s.threads})
        self._history: dict[str, list[Wait]] = defaultdict(list)
        for sample in self.samples:
            for wait in filter(has_holder, sample.waits):
                self._history[wait.waiter].append(wait)
        self._recall_gil_waiters()
        # By waiter: the waits for something that a thread or a process must let go of.
        self.edges = {
            waiter: wait
            for waiter, wait in case.wait_of.items()
            if has_holder(wait) and all(holder in self.threads for holder in wait.holders)
        }
        self.settled: set[str] = set()  # threads that need no further finding of this family

    def _recall_gil_waiters(self) -> None:
        """They wake every 5 ms, so the last sample may have caught one awake."""
        for waiter, waits in self._history.items():
            thread, wait = self.threads.get(waiter), waits[-1]
            if wait.kind == "gil" and thread and thread.state == "running" and self.lasting(wait):
                self.case.wait_of.setdefault(waiter, wait)

    def seen_once(self, waits: Iterable[Wait]) -> bool:
        """Whether there is only one sample of any of these waiters."""
        return any(self.threads[wait.waiter].motion is None for wait in waits)

    def _chances(self, waiter: str) -> int:
        """In how many samples its process is. Merged pastes need not have each in all."""
        return self._samples_of[self.threads[waiter].process]

    @property
    def work_pending(self) -> bool:
        workload = self.case.snapshot.workload
        return bool(workload and workload.pending and not workload.advancing)

    def history(self, wait: Wait) -> list[Wait]:
        """The waiter's wait in each sample that had one."""
        return self._history.get(wait.waiter) or [wait]

    def unchanged(self, wait: Wait, last: int = 0) -> bool:
        """The same lock in the same hands whenever it was seen, or the `last` so many times."""
        return len({_state(seen) for seen in self.history(wait)[-last:]}) == 1

    def ever_waited(self, thread: str) -> bool:
        return thread in self._history

    def always_seen(self, wait: Wait) -> bool:
        return len(self.history(wait)) >= self._chances(wait.waiter)

    def _mostly_seen(self, wait: Wait) -> bool:
        return 2 * len(self.history(wait)) > self._chances(wait.waiter)

    def lasting(self, wait: Wait) -> bool:
        """Nothing shows that the waiter got anywhere, or that the lock changed hands."""
        # A GIL's count of handovers is better proof than the places where a waiter was seen.
        moved = self.threads[wait.waiter].motion == "moving" and wait.handovers is None
        seen = self._mostly_seen(wait)
        return seen and not moved and self.unchanged(wait)

    @cached_property
    def at_locks(self) -> Counter[str]:
        """By process: how many of its threads wait for another's lock."""
        waits = (wait for wait in self.edges.values() if wait.kind in THREAD_LOCKS)
        return Counter(self.threads[wait.waiter].process for wait in waits)

    @cached_property
    def bystanders(self) -> dict[str, dict[Hashable, Thread]]:
        """By process: one thread for each distinct stack that waits for no holder."""
        found: dict[str, dict[Hashable, Thread]] = defaultdict(dict)
        for thread in self.threads.values():
            if thread.id not in self.edges:
                found[thread.process][thread.frames, thread.python_frames] = thread
        return found

    def woke(self, thread: Thread, last: int = 0) -> bool:
        """Whether it ran even once during the samples, or the `last` so many of them."""
        return len({view.wakeups for view in self.case.views(thread)[-last:]}) > 1

    def parked(self, thread: Thread) -> bool:
        """Asleep until another thread of its own process wakes it."""
        wait = self.case.wait_of.get(thread.id)
        if wait is None:
            return thread.state == "exited"
        inside = wait.kind in RESTING_WAITS or wait.kind == "join"
        return inside and not (wait.timed or wait.shared) and thread.motion in ("still", None)

    def can_act(self, process: str, stuck: set[str]) -> list[Thread]:
        """The threads of a process that might yet do something unprompted."""
        threads = self.case.threads_of[process]
        return [
            thread
            for thread in threads
            if not (thread.id in stuck or self.parked(thread) or thread.syscall in SIGNAL_WAITS)
        ]

    def queues(self, waits: Iterable[Wait]) -> list[list[Wait]]:
        """These waits, grouped by lock."""
        queues: dict[Hashable, list[Wait]] = defaultdict(list)
        for wait in waits:
            process = None if wait.shared else self.threads[wait.waiter].process
            queues[process, wait.kind, wait.resource, tuple(wait.holders)].append(wait)
        return list(queues.values())


def _state(wait: Wait) -> Hashable:
    holders = (*wait.holders, wait.recorded_holder, wait.abandoned)
    return wait.kind, wait.resource, holders, wait.handovers, wait.readers
