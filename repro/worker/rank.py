"""One rank: its GPU, stream, block and communicator, and how they are set up."""

from typing import Protocol

from repro.gpu.cuda import Stream
from repro.gpu.spin import SpinCommunicator, SpinGroup
from repro.worker import plan
from repro.worker.block import Block
from repro.worker.team import Team

SPIN_LIMIT_SECONDS = 30.0


class Communicator(Protocol):
    def allreduce(self, address: int, count: int) -> None: ...

    def abort(self) -> None: ...


class Aborted(Exception):
    """The supervisor aborted the collective, so the rank must make no more calls."""


class Rank:
    """Every rank of the team must make its own at the same time."""

    def __init__(self, team: Team, number: int) -> None:
        self.number, self._team = number, team
        scenario = team.scenario
        self.stream = Stream(0 if scenario.one_gpu else number)
        self.block = Block(self.stream, team.model, number)
        self._meet()
        self.communicator = self._connect()
        self._meet()
        if scenario.mitigation == "preload":
            self.block.preload()
        for step in plan.warm_up(scenario, number):
            self.run(step)
        self._meet()
        # One of the real size and type, so that NCCL has connected and loaded all that it needs.
        self.run("allreduce")
        self._meet()

    def run(self, step: str) -> None:
        if self._team.aborted:
            raise Aborted
        if step == "allreduce":
            self.communicator.allreduce(self.block.update.address, self.block.update.size)
        else:
            getattr(self.block, step)()
        self._team.link.board.steps[self.number] += 1

    def _meet(self) -> None:
        """Wait until every rank's GPU is idle."""
        self.stream.synchronise()
        self._team.link.board.steps[self.number] += 1
        self._team.barrier.wait()

    def _connect(self) -> Communicator:
        team, ranks = self._team, self._team.scenario.ranks
        if self.number == 0:
            shared = self._make_shared()
            for _ in range(ranks):
                team.mailbox.put(shared)
        shared = team.mailbox.get()
        if isinstance(shared, SpinGroup):
            team.spin_group = shared
            return SpinCommunicator(self.stream, shared, self.number)
        from repro.gpu import nccl

        return nccl.Communicator(self.stream, shared, self.number, ranks)

    def _make_shared(self) -> object:
        scenario = self._team.scenario
        if scenario.one_gpu:
            return SpinGroup(
                self.stream, scenario.ranks, self.block.update.size, SPIN_LIMIT_SECONDS
            )
        from repro.gpu import nccl

        return nccl.unique_id()
