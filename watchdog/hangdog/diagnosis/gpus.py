"""What device readings say about the GPUs of some processes."""

from collections.abc import Iterable
from typing import NamedTuple

from hangdog.diagnosis.case import Case
from hangdog.model.devices import Device
from hangdog.model.ranges import numbers_label
from hangdog.model.threads import Thread

BUSY_PERCENT = 80
QUIET_PERCENT = 2


class Readings(NamedTuple):
    spinning: list[Device]  # busy with no memory traffic, like a collective that waits
    working: list[Device]
    idle: list[Device]
    matched: bool  # they list these processes; else they may be someone else's

    @property
    def at_work(self) -> bool:
        return self.matched and bool(self.working) and not self.spinning

    def __str__(self) -> str:
        busy = min((device.busy_percent or 0 for device in self.spinning), default=0)
        parts = {
            f"{busy}% busy, no memory traffic": self.spinning,
            "at work": self.working,
            "idle": self.idle,
        }
        return "; ".join(f"{gpu_label(group)} {text}" for text, group in parts.items() if group)


def readings(case: Case, threads: Iterable[Thread]) -> Readings:
    owners = [case.processes[t.process] for t in threads if t.process in case.processes]
    hosts = {process.host for process in owners}
    pids = {process.pid for process in owners}
    devices = [d for d in case.snapshot.devices if d.host is None or d.host in hosts]
    own = [device for device in devices if pids.intersection(device.pids)]
    found = Readings([], [], [], bool(own))
    for device in own or devices:
        if device.busy_percent is None or device.memory_busy_percent is None:
            continue
        if has_traffic(device):
            found.working.append(device)
        else:
            (found.spinning if spins(device) else found.idle).append(device)
    return found


def has_traffic(device: Device) -> bool:
    return (device.memory_busy_percent or 0) > QUIET_PERCENT


def spins(device: Device) -> bool:
    quiet = device.memory_busy_percent is not None and not has_traffic(device)
    return quiet and (device.busy_percent or 0) >= BUSY_PERCENT


def gpu_label(devices: list[Device]) -> str:
    return numbers_label("GPU", (device.index for device in devices))
