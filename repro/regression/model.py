"""What a run stores. The JSON of these types is a stored format: add to it, never change it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from repro.machine import Machine
from repro.trial import Outcome

FORMAT = 1
COMMAND_CELL = "command"

FileName = Annotated[str, Meta(pattern=r"\A\w[\w.+-]*\Z")]
Moment = Annotated[float, Meta(ge=0, lt=1e11)]  # seconds since the epoch
Ending = Literal["complete", "budget", "error"]


class Cell(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One scenario of the harness, or the user's command. Runs are compared by `name`."""

    name: str
    trigger: str = ""
    mitigation: str = ""
    schedule: str = ""
    ranks: int = 0
    gpus: int = 0
    expected_clean: bool = False  # its mitigation should cure it, whatever the driver
    command: str = ""  # secrets masked
    probe: str = ""  # likewise


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    id: FileName  # begins with the time of the start
    hangdog: str  # the release that began it
    node: str | None = None  # only where the user names one
    driver: str  # "real", "sim" or "sim-fixed"
    machine: Machine | None  # None for a command on a machine with no NVIDIA hardware
    kernel: str
    glibc: str
    cells: list[Cell]
    trials: int  # for each cell
    notes: list[str] = []
    started: Moment
    ended: Moment | None = None
    ending: Ending | None = None  # None while it runs, and after it was killed
    error: str = ""

    @property
    def simulated(self) -> bool:
        return self.driver != "real"

    @property
    def title(self) -> str:
        return self.machine.title if self.machine else "no NVIDIA driver"

    @property
    def software(self) -> tuple[object, ...]:
        """Equal for runs of one driver version."""
        return software(self.machine)


def software(machine: Machine | None) -> tuple[object, ...]:
    if machine is None:
        return ()
    return (machine.name, machine.version, machine.cuda, machine.cublas, machine.nccl)


class Record(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One trial. Times are in seconds, as in `repro.trial.Timings`."""

    cell: str
    number: int  # from 1, within its cell
    at: Moment  # when it ended
    outcome: Outcome
    detail: str = ""
    signature: FileName | None = None  # of a hang; names the folder of its report
    released_by_abort: bool | None = None
    numeric_error: float | None = None
    loading: str | None = None
    startup: float | None = None  # for a command, until it exited or its probe succeeded
    first_iteration: float | None = None
    iteration: float | None = None
    total: float | None = None


class Node(Struct):
    name: FileName
    state: Literal["waiting", "finished", "failed", "never-started"] = "waiting"
    detail: str = ""
    job: str | None = None
    run: str | None = None  # the Manifest.id of what this job ran, if it ran anything


class Fleet(Struct, kw_only=True):
    format: int = FORMAT
    started: Moment
    nodes: list[Node]
