"""Reads every accelerator of this machine, beside other work and under a deadline."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping

from hangdog.devices.installed import find_tool, has_nvml

TYPE_CHECKING = False  # `dump` starts its slow helpers before it imports `typing` and the model
if TYPE_CHECKING:
    from hangdog.devices.probe import Probe
    from hangdog.devices.reading import Reading


class DeviceReader:
    """`environment` adds to or replaces our own variables, for the processes that ask."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._probes = list(_probes({**os.environ, **(environment or {})}))

    def start(self) -> None:
        """Begin a reading, without blocking."""
        for probe in self._probes:
            probe.start()

    def finish(self, timeout: float) -> Reading:
        """What has come in within `timeout` seconds from now. The rest is named in its gaps."""
        from hangdog.devices.reading import Reading

        deadline = time.monotonic() + timeout
        reading = Reading()
        for probe in self._probes:
            part = probe.finish(deadline)
            reading.devices += part.devices
            reading.events += part.events
            reading.gaps += part.gaps
        return reading

    def close(self) -> None:
        for probe in self._probes:
            probe.close()

    def __enter__(self) -> DeviceReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _probes(environment: Mapping[str, str]) -> Iterator[Probe]:
    # A machine without devices imports none of this.
    if has_nvml(environment):
        from hangdog.devices.nvml import NvmlProbe

        yield NvmlProbe(environment)
    for name in ("npu-smi", "hl-smi"):
        if path := find_tool(name, environment):
            from hangdog.devices.smi import SmiProbe

            yield SmiProbe(name, path, environment)
