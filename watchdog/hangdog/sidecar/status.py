"""What we tell others of the server and of ourselves, as JSON and as Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from hangdog.model.report import State
from hangdog.sidecar.suspicion import Phase

Values = float | Mapping[str, float]  # by the value of its one label
STATES = ("waiting", "starting", *get_args(State))
FAULTS = ("internal", "save", "webhook", "kill")
# A tick may be held up by a stuck /proc file and by a dead disk, both at once.
LOOP_PATIENCE = 30.0  # seconds


@dataclass(frozen=True)
class Status:
    """Replaced whole each tick, so that a request never sees half of a change."""

    state: str = "waiting"
    hung: bool = False
    cause: str | None = None
    incident: str | None = None
    stalled_for: float = 0
    server: str | None = None
    processes: int = 0
    phase: Phase | None = None
    signals: dict[str, bool] = field(default_factory=dict)
    looks: int = 0
    stalls: Counter[str] = field(default_factory=Counter)  # by cause
    hangs: int = 0
    kills: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    at: float = field(default_factory=time.monotonic)

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self.at < LOOP_PATIENCE

    def health(self) -> dict[str, object]:
        """No stacks, names or command lines: whoever can reach the port can read it."""
        return {
            "hung": self.hung,
            "state": self.state,
            "cause": self.cause,
            "stalled_for": round(self.stalled_for, 1),
            "incident": self.incident,
            "server": self.server,
            "phase": self.phase._asdict() if self.phase else None,
            "signals": self.signals,
        }

    def collect(self) -> Iterator[Metric]:
        yield _gauge("hung", "1 while /healthz answers 503.", self.hung)
        states = {state: state == self.state for state in STATES}
        yield _gauge("state", "1 for the state that the server is in.", states, "state")
        yield _gauge("stall_seconds", "How long the present stall has lasted.", self.stalled_for)
        yield _gauge("processes", "Processes being watched.", self.processes)
        yield _gauge("signal_live", "1 for a signal that can be read.", self.signals, "signal")
        if self.phase and self.phase.seconds_left is not None:
            text = "Estimated time left in a slow phase."
            yield _gauge("phase_remaining_seconds", text, self.phase.seconds_left)
        age = time.monotonic() - self.at
        yield _gauge("tick_age_seconds", "Time since the signals were last read.", age)
        yield _counter("stalls", "Stalls and deadlocks, repeats included.", self.stalls, "cause")
        yield _counter("hangs", "Times that /healthz has turned 503.", self.hangs)
        yield _counter("captures", "Times that stacks and locks were sampled.", self.looks)
        yield _counter("kills", "Hung servers killed.", self.kills)
        faults = {kind: self.faults[kind] for kind in FAULTS}
        yield _counter("errors", "Failures of the watchdog's own.", faults, "kind")


def _gauge(name: str, text: str, values: Values, label: str = "") -> Metric:
    return _filled(GaugeMetricFamily(f"hangdog_{name}", text, labels=label.split()), values)


def _counter(name: str, text: str, values: Values, label: str = "") -> Metric:
    return _filled(CounterMetricFamily(f"hangdog_{name}", text, labels=label.split()), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    if isinstance(values, Mapping):
        for label, value in values.items():
            family.add_metric([label], value)
    else:
        family.add_metric([], values)
    return family
