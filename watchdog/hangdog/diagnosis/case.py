"""The evidence as the families of causes see it, and the questions that they all ask."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from hangdog.diagnosis import history
from hangdog.diagnosis.frames import api_calls, caller, in_driver, innermost
from hangdog.model.labels import Labels, rank_label
from hangdog.model.report import Finding, State
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

ENDING_WAITS = frozenset({"join", "waitpid"})
DOING = {
    "blocked": "stuck in the kernel",
    "stopped": "stopped",
    "traced": "held by a debugger",
    "frozen": "frozen",
    "exited": "exited",
    "spinning": "spinning",
    "polling": "polling",
    "running": "running",
    "sleeping": "asleep",
}


class Case:
    def __init__(self, samples: Sequence[Snapshot]) -> None:
        self.samples = samples
        self.snapshot = history.fold(samples)
        self.events = self.snapshot.events
        self.threads = {thread.id: thread for thread in self.snapshot.threads}
        self.processes = {process.id: process for process in self.snapshot.processes}
        self.labels = Labels(self.snapshot.threads)
        # Host waits by waiter. A family that learns more of one puts a changed copy back.
        self.wait_of = {
            wait.waiter: wait
            for wait in self.snapshot.waits
            if wait.waiter in self.threads and wait.kind not in ("gpu", "collective")
        }
        self.inferred_waits: list[Wait] = []  # through GPUs and collectives
        self.findings: list[Finding] = []  # from the families that have run so far
        self.explained: set[str] = set()  # the threads and victims of those findings
        self.gaps: list[str] = []
        self.threads_of: dict[str, list[Thread]] = defaultdict(list)
        for thread in self.snapshot.threads:
            self.threads_of[thread.process].append(thread)
        self.children_of: dict[str | None, list[str]] = defaultdict(list)
        for process in self.snapshot.processes:
            self.children_of[process.parent].append(process.id)

    def label(self, *ids: str) -> str:
        return self.labels.many(self.threads[thread_id] for thread_id in ids)

    def who(self, *ids: str) -> str:
        """By rank, where each of these threads has one."""
        if all(self.threads[thread_id].rank is not None for thread_id in ids):
            return rank_label(self.ranks(ids))
        return self.label(*ids)

    def ranks(self, ids: Iterable[str]) -> list[int]:
        return sorted({rank for i in ids if (rank := self.threads[i].rank) is not None})

    def environment(self, thread: Thread) -> dict[str, str]:
        process = self.processes.get(thread.process)
        return process.environment if process else {}

    def views(self, thread: Thread) -> list[Thread]:
        """The thread as each sample saw it."""
        return [seen[thread.id] for seen in self._seen if thread.id in seen]

    @cached_property
    def _seen(self) -> list[dict[str, Thread]]:
        return [{thread.id: thread for thread in sample.threads} for sample in self.samples]

    def family_tree(self, process: str) -> list[str]:
        """A process and its descendants."""
        found = [process]
        for parent in found:
            found += [child for child in self.children_of.get(parent, ()) if child != process]
        return found

    @cached_property
    def _waiters_on(self) -> dict[str, list[str]]:
        waiters: dict[str, list[str]] = defaultdict(list)
        for wait in self.wait_of.values():
            if self.threads[wait.waiter].motion != "moving":
                for holder in wait.holders:
                    waiters[holder].append(wait.waiter)
        return waiters

    def behind(self, ids: Iterable[str]) -> list[str]:
        """Those who wait for these threads, directly or through others, and do not move."""
        queue = list(ids)
        count, seen = len(queue), set(queue)
        for holder in queue:
            for waiter in self._waiters_on.get(holder, ()):
                if waiter not in seen:
                    seen.add(waiter)
                    queue.append(waiter)
        # Waiting for a thread or a child to end is what a main thread or a launcher always does.
        return [i for i in queue[count:] if self.wait_of[i].kind not in ENDING_WAITS]


def if_lasting(state: State, threads: Iterable[Thread]) -> State:
    """One sample cannot tell slow from stuck, so `state` needs several of each thread."""
    return state if all(thread.motion for thread in threads) else "unknown"


def doing(thread: Thread) -> str:
    """Such as "spinning in libcuda.so.1 under cuLaunchKernel"."""
    awake = thread.state in ("running", "sleeping", None)
    verb = (awake and DOING.get(thread.motion or "")) or DOING.get(thread.state or "", "")
    calls = api_calls(thread)
    frame = innermost(thread.frames)
    if frame and in_driver(thread):
        where = (frame.module or "libcuda") + (f" under {calls[-1]}" if calls else "")
    elif thread.syscall and thread.syscall != "futex" and (place := caller(thread)):
        where = f"{thread.syscall} under {place}"
    else:
        where = caller(thread) or thread.syscall or ""
    return f"{verb} in {where}".strip() if where else verb or "doing something unknown"
