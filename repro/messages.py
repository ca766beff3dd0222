"""What a supervisor and its worker tell each other."""

import mmap
from typing import Any, Literal

from msgspec import Struct

from repro.machine import Machine
from repro.scenario import MOST_RANKS, Scenario

# Why our own allreduce kernel ended, in the order of its codes. NCCL's does not say.
Ending = Literal["peers", "abort", "limit"]

# What became of a forced schedule:
#   behind     the trigger was issued behind the leader's pending collective
#   prevented  the mitigation kept the leader from getting ahead
#   missed     neither
Race = Literal["behind", "prevented", "missed"]


class Describe(Struct, tag=True):
    """Say what this machine is, and prove that each GPU can run a kernel."""


class Run(Struct, tag=True):
    scenario: Scenario
    settle: float  # seconds in one call after which the leader counts as blocked


class Probe(Struct, tag=True):
    """One measurement of `repro.gpu_check`."""

    name: str
    arguments: list[Any]


class Job(Struct):
    task: Describe | Run | Probe
    driver: str
    gpus: int
    supervisor: int  # its pid
    pipe: int  # the descriptor for messages; NCCL prints to standard output
    board: int  # the descriptor of the Board's memory


class Started(Struct, tag=True):
    machine: Machine


class Ready(Struct, tag=True):
    """Set-up is over and the first iteration begins."""

    startup: float


class Done(Struct, tag=True):
    """A rank ran to the end."""

    rank: int
    error: float | None  # against NumPy; None if a result was not a number
    first_iteration: float
    iteration: float | None
    race: Race | None
    ending: Ending | None


class Released(Struct, tag=True):
    """A rank came back from its call after the abort."""

    rank: int
    ending: Ending | None


class Measured(Struct, tag=True):
    values: dict[str, Any]


class Refused(Struct, tag=True):
    """No trial can run on this machine."""

    cause: str
    remedy: str | None


class Failed(Struct, tag=True):
    text: str


Message = Started | Ready | Done | Released | Measured | Refused | Failed


class Board:
    """Counters in shared memory, so that progress shows however stuck the worker is."""

    SIZE = 8 * (2 * MOST_RANKS + 1)

    def __init__(self, descriptor: int) -> None:
        words = memoryview(mmap.mmap(descriptor, self.SIZE)).cast("q")
        self._words = words
        self.steps = words[:MOST_RANKS]  # calls that have returned, for each rank
        self.launched = words[MOST_RANKS:-1]  # collectives launched, for each rank

    def tick(self) -> None:
        """Progress that is no rank's: NumPy at work, or a schedule that holds ranks back."""
        self._words[-1] += 1

    def progress(self) -> bytes:
        return self._words.tobytes()

    def ahead(self, ranks: int) -> list[int]:
        """The ranks that have launched a collective which some other rank has not."""
        launched = self.launched[:ranks].tolist()
        return [rank for rank, count in enumerate(launched) if count > min(launched)]
