"""Everything known about a job at one moment. Every source of evidence ends here."""

from typing import Literal

from msgspec import Struct

from hangdog.model.devices import Device
from hangdog.model.events import Event
from hangdog.model.threads import Process, Thread
from hangdog.model.waits import Wait

Source = Literal["live", "core", "text"]

# A gap that the diagnosis reads too: idle threads prove nothing while others may be missing.
FRAGMENT = (
    "The text may lack some threads. To collect them all, run `hangdog dump PID` or "
    "`gdb -p PID -batch -ex 'thread apply all bt'`."
)


class Workload(Struct):
    """What a server's own signals say. Each entry is a phrase for the report."""

    pending: list[str] = []  # signs that work is waiting
    advancing: list[str] = []  # signs of progress
    stalled_for: float | None = None  # seconds since the last progress


class Snapshot(Struct):
    source: Source
    time: float | None = None  # seconds since the epoch, for people
    clock: float | None = None  # monotonic seconds, for intervals between samples
    span: float | None = None  # seconds behind each Thread.motion, once samples are folded
    processes: list[Process] = []
    threads: list[Thread] = []
    waits: list[Wait] = []
    devices: list[Device] = []
    events: list[Event] = []
    workload: Workload | None = None
    gaps: list[str] = []  # what could not be read, and how to collect it
    notes: list[str] = []  # what every reader must know, such as that sleepers were stopped
