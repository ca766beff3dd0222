"""The watching loop, with no HTTP server and no files. It can be used as a library:

with Watcher(Targets([pid]), Settings()) as watcher:
    while not watcher.ended:
        for notice in watcher.step():
            if isinstance(notice, Stalled) and notice.hung:
                ...
        watcher.wait()
"""

import time
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from hangdog.model.report import Report
from hangdog.sidecar import proc
from hangdog.sidecar.background import Background
from hangdog.sidecar.machine import Look, Stall, StallMachine, Verdict
from hangdog.sidecar.paced import Pace
from hangdog.sidecar.senses import Senses
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.signals.devices import Devices
from hangdog.sidecar.suspicion import Observation, Suspicion
from hangdog.sidecar.targets import Targets

if TYPE_CHECKING:
    from hangdog.sidecar.look import Memory, Result

_SENSING_PATIENCE = 2.0  # seconds


class Stalled(NamedTuple):
    """A look found something: the first of a stall, or a later one."""

    report: Report
    signature: str
    first: bool
    hung: bool


class Recovered(NamedTuple):
    """The stall is over, or the processes are."""

    gone: bool


class Repeated(NamedTuple):
    """A known stall came and went again, and captures were backing off."""

    signature: str


class Fault(NamedTuple):
    """One of our own, after which the watching goes on."""

    error: Exception


Notice = Stalled | Recovered | Repeated | Fault


class Watcher:
    def __init__(self, targets: Targets, settings: Settings) -> None:
        self.targets = targets
        self.seen = Observation()
        self.looks = 0
        self.ended = False  # the processes are gone, and no others are waited for
        self._settings, self._tick = settings, settings.limits.tick
        self._devices = Devices(settings.limits, settings.device_environment)
        self._machine = StallMachine(settings.limits)
        self._senses: Senses | None = None
        self._pace = Pace(self._tick, ticks=5, allowance=0.0002)
        self._next_tick = time.monotonic()
        self._sensing: tuple[float, Background[tuple[Observation, bool]]] | None = None
        self._looking: tuple[Look, StallMachine, Background[Result]] | None = None
        self._sampled = False
        self._memory: Memory | None = None
        self._reported: Stall | None = None
        self._reported_by = self._machine  # each server has a machine of its own
        self._alarm: SimpleQueue[None] = SimpleQueue()

    @property
    def stall(self) -> Stall | None:
        return self._machine.stall

    @property
    def server(self) -> str | None:
        """The name of its profile."""
        return self._senses.front.name if self._senses else None

    def step(self) -> list[Notice]:
        """Do what is due. It blocks for two seconds at most, and most often for a millisecond."""
        notices: list[Notice] = []
        is_tick = time.monotonic() >= self._next_tick
        if is_tick:
            # Whole ticks apart, so that a limit of five ticks is never missed by a hair.
            self._next_tick += (time.monotonic() - self._next_tick) // self._tick * self._tick
            now, self._next_tick = self._next_tick, self._next_tick + self._tick
            notices += self._observe(now)
        notices += self._conclude()
        if self._reported and self._reported is not self.stall:
            self._reported = self._memory = None
            replaced = self._reported_by is not self._machine
            notices.append(Recovered(gone=replaced or self.targets.are_dying()))
        if is_tick and not self._looking and (look := self._machine.begin_look(now)):
            self._begin(look)
        return notices

    def wait(self) -> None:
        """Until the next tick, the end of a look, or `stop`."""
        if not self.ended:
            with suppress(Empty):
                self._alarm.get(timeout=max(0, self._next_tick - time.monotonic()))

    def stop(self) -> None:
        """From any thread, or from a signal handler."""
        self.ended = True
        self._alarm.put(None)

    def close(self) -> None:
        self._devices.close()
        if self._senses and not self._sensing:
            self._senses.close()

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _observe(self, now: float) -> list[Notice]:
        # A process that is stuck in the kernel can hold up whoever reads its /proc files.
        fresh = self._sensing is None
        began, job = self._sensing = self._sensing or (now, Background(partial(self._sense, now)))
        if not job.wait(time.monotonic() + _SENSING_PATIENCE * fresh):
            others = [s for s in self.seen.suspicions if s.key == "unreadable"]
            self.seen.suspicions = others or [Suspicion("unreadable", began)]
            return list(map(Repeated, self._machine.observe(now, self.seen)))
        self._sensing = None
        try:
            self.seen, replaced = job.result()
        except Exception as error:
            return [Fault(error)]
        if replaced:
            self._machine = StallMachine(self._settings.limits)
        self.ended |= not (self.targets.roots or self.targets.can_return)
        return list(map(Repeated, self._machine.observe(now, self.seen)))

    def _sense(self, now: float) -> tuple[Observation, bool]:
        targets, before = self.targets, self.targets.roots.items()
        hint = proc.count_of_tasks()
        if self._pace.is_due(now, hint) or targets.lost_one() or not targets.roots:
            self._pace.run(now, hint, targets.refresh)
        replaced = before.isdisjoint(targets.roots.items())
        if replaced and self._senses:
            self._senses.close()
            self._senses = None
        if not targets.members:
            return Observation(), replaced
        sampled, self._sampled = self._sampled, self._looking is not None
        root = next(iter(targets.members))
        self._senses = self._senses or Senses(self._settings, self._devices, root)
        return self._senses.sense(now, targets.members, sampled), replaced

    def _begin(self, look: Look) -> None:
        pids, seen, memory = list(self.targets.roots), self.seen, self._memory

        def work() -> "Result":
            # A healthy server never needs these.
            from hangdog.sidecar.look import give_back_memory, take_look

            result = take_look(pids, look, seen, memory, self._settings)
            give_back_memory()
            return result

        self._looking = look, self._machine, Background(work, partial(self._alarm.put, None))
        self._sampled = True
        self.looks += 1

    def _conclude(self) -> list[Notice]:
        now = time.monotonic()
        if not (self._looking and self._looking[2].wait()):
            return []
        look, machine, job = self._looking
        if not machine.may_conclude(now, look):
            return []
        self._looking = None
        try:
            report, verdict, memory = job.result()
        except Exception as error:
            machine.conclude(now, look, Verdict())
            return [Fault(error)]
        if machine is not self._machine or not machine.conclude(now, look, verdict):
            return []
        assert self.stall and verdict.signature
        self._memory = memory
        if report.workload:  # a look can take long, and the verdict is of now
            report.workload.stalled_for = round(max(now, look.at + self._tick) - look.began, 1)
        ended: list[Notice] = [Recovered(False)] * (self._reported not in (None, self.stall))
        first, self._reported = self._reported is not self.stall, self.stall
        self._reported_by = machine
        return [*ended, Stalled(report, verdict.signature, first, self.stall.hung)]
