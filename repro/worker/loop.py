"""A server's loop: one thread drives one rank, or under `single-thread` all of them."""

import contextlib
import statistics
import threading
import time

from repro.messages import Done, Ending, Race, Released
from repro.worker import plan
from repro.worker.model import Bf16
from repro.worker.rank import Aborted, Rank
from repro.worker.schedule import ForcedSchedule
from repro.worker.team import Team


class Loop:
    def __init__(self, team: Team, ranks: list[Rank], schedule: ForcedSchedule | None) -> None:
        self._team, self._ranks, self._schedule = team, ranks, schedule
        self._alone = len(ranks) > 1
        self._seconds: list[float] = []
        # Iterations all start from the same input, so there is seldom more than one.
        self._results: list[dict[bytes, Bf16]] = [{} for _ in ranks]

    def serve(self) -> None:
        try:
            for number in range(self._team.scenario.shape.iterations):
                self._iterate(first=number == 0)
        except (Aborted, threading.BrokenBarrierError):
            for rank in self._ranks:
                self._team.link.send(Released(rank.number, self._ending()))
        else:
            for rank, results in zip(self._ranks, self._results, strict=True):
                self._report(rank, list(results.values()))

    def _iterate(self, first: bool) -> None:
        steps = plan.iteration(self._team.scenario, first)
        for rank in self._ranks:
            self._enter(rank).block.reset()
        self._meet()  # copies stay clear of collectives
        began = time.perf_counter()
        for index, step in enumerate(steps):
            if first and self._schedule:
                self._schedule.before(self._ranks[0], index)
            if step == "allreduce":
                self._allreduce()
            else:
                self._run(step)
        for rank in self._ranks:
            self._enter(rank).stream.synchronise()
        self._seconds.append(time.perf_counter() - began)
        self._meet()
        for rank, results in zip(self._ranks, self._results, strict=True):
            result = self._enter(rank).block.result()
            results[result.tobytes()] = result

    def _allreduce(self) -> None:
        fenced = self._team.scenario.mitigation == "barrier"
        if fenced:
            self._meet()
        with self._group():
            self._run("allreduce")
        for rank in self._ranks:
            self._team.link.board.launched[rank.number] += 1
        if fenced:
            self._meet()

    def _group(self) -> contextlib.AbstractContextManager[None]:
        if not self._alone or self._team.scenario.one_gpu:
            return contextlib.nullcontext()
        from repro.gpu import nccl

        return nccl.group()

    def _run(self, step: str) -> None:
        for rank in self._ranks:
            self._enter(rank).run(step)

    def _enter(self, rank: Rank) -> Rank:
        if self._alone:
            rank.stream.make_current()
        return rank

    def _meet(self) -> None:
        if self._team.aborted:
            raise Aborted
        if not self._alone:
            self._team.barrier.wait()

    def _report(self, rank: Rank, results: list[Bf16]) -> None:
        errors = [e for e in map(self._team.model.error, results) if e is not None]
        first, *later = self._seconds
        done = Done(
            rank=rank.number,
            error=max(errors) if len(errors) == len(results) else None,
            first_iteration=first,
            iteration=statistics.median(later) if later else None,
            race=self._race(rank),
            ending=self._ending(),
        )
        self._team.link.send(done)

    def _race(self, rank: Rank) -> Race | None:
        scenario = self._team.scenario
        if scenario.schedule != "forced" or rank.number != scenario.leader:
            return None
        # One thread cannot get ahead of itself.
        return self._schedule.race() if self._schedule else "prevented"

    def _ending(self) -> Ending | None:
        return self._team.spin_group.ending() if self._team.spin_group else None
