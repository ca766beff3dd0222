"""Starts a trial's rank threads, in one process or in one for each GPU."""

import threading
import time
from collections.abc import Sequence

from repro.gpu import facts, libraries
from repro.messages import Job, Ready, Run, Started
from repro.worker.link import Link, name_thread
from repro.worker.loop import Loop
from repro.worker.rank import Rank
from repro.worker.schedule import ForcedSchedule
from repro.worker.team import Team


def run(job: Job, task: Run, link: Link) -> None:
    scenario = task.scenario
    team = Team(scenario, link)
    if scenario.mitigation == "process-per-gpu":
        link.in_processes(scenario.ranks, lambda rank: Process(job, task, team).run([rank]))
    else:
        Process(job, task, team).run(range(scenario.ranks))


class Process:
    """The ranks that live in this process."""

    def __init__(self, job: Job, task: Run, team: Team) -> None:
        self._job, self._team = job, team
        self._began = time.monotonic()
        self._ranks: dict[int, Rank] = {}
        self._single = team.scenario.mitigation == "single-thread"
        forced = team.scenario.schedule == "forced" and not self._single
        self._schedule = ForcedSchedule(team, task.settle) if forced else None

    def run(self, numbers: Sequence[int]) -> None:
        link, leads = self._team.link, self._team.scenario.leader in numbers
        libraries.start(self._job.driver, self._job.gpus)
        if leads:
            link.send(Started(facts.describe(self._job.driver)))
        threads = [link.thread(self._rank_thread, number) for number in numbers]
        if leads and self._schedule:
            self._schedule.referee()
        for thread in threads:
            thread.join()

    def _rank_thread(self, number: int) -> None:
        team = self._team
        self._ranks[number] = rank = Rank(team, number)
        prepared = threading.Event()
        team.link.thread(self._abort_on_request, rank, prepared)
        prepared.wait()
        team.barrier.wait()
        if number == team.scenario.leader:
            team.link.send(Ready(time.monotonic() - self._began))
        elif self._single:
            return
        # Only now, or the threads that NCCL and the driver started would pass for this rank.
        name_thread("all-ranks" if self._single else f"rank-{number}")
        ranks = [rank for _, rank in sorted(self._ranks.items())] if self._single else [rank]
        Loop(team, ranks, self._schedule).serve()

    def _abort_on_request(self, rank: Rank, prepared: threading.Event) -> None:
        """A thread for each rank, so that an abort which hangs does not stop the rest."""
        team = self._team
        rank.stream.make_current()  # now: a thread's first call may need the lock that will be held
        prepared.set()
        team.link.await_abort()
        team.aborted = True
        team.barrier.abort()
        # Only ranks that are ahead have a kernel that waits. Sparing the others also keeps NCCL
        # from freeing communicators that threads are still in: it does so at the last abort.
        ahead = team.link.board.ahead(team.scenario.ranks)
        if rank.number in ahead or not ahead:
            rank.communicator.abort()
