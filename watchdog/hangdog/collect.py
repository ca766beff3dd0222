"""Samples processes and devices over time: the evidence behind `hangdog dump`."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from hangdog.capture import access
from hangdog.capture.live import Capturer
from hangdog.devices.reader import DeviceReader

TYPE_CHECKING = False  # `typing` takes too long to import
if TYPE_CHECKING:
    from hangdog.model.snapshot import Snapshot

SAMPLES = 5
INTERVAL = 0.25  # seconds from the start of one sample to the start of the next
_MIN_PAUSE = 0.05  # however long a sample took
_DEVICE_PATIENCE = 3.0  # seconds from the start; NVML takes that long to load on some machines


def collect(
    pids: Sequence[int],
    samples: int = SAMPLES,
    device_environment: Mapping[str, str] | None = None,
) -> list[Snapshot]:
    """Raises HangdogError if a pid is missing or closed to us. Later trouble is a gap."""
    for pid in pids:
        access.check(access.process_of(pid))
    snapshots: list[Snapshot] = []
    began = time.monotonic()
    with DeviceReader(device_environment) as devices, Capturer(pids) as capturer:
        while True:
            devices.start()
            snapshot = capturer.snapshot()
            ended = not any(thread.state != "exited" for thread in snapshot.threads)
            if ended and snapshots:
                snapshots[-1].gaps += snapshot.gaps or ["the target exited during the dump"]
                return snapshots
            snapshots.append(snapshot)
            is_last = ended or len(snapshots) >= samples
            due = max(began + len(snapshots) * INTERVAL, time.monotonic() + _MIN_PAUSE)
            # A reading that misses its sample comes with a later one.
            until = max(due, began + _DEVICE_PATIENCE) if is_last else due
            reading = devices.finish(until - time.monotonic())
            snapshot.devices, snapshot.events = reading.devices, reading.events
            if is_last:
                snapshot.gaps += reading.gaps
                return snapshots
            time.sleep(max(0, due - time.monotonic()))
