"""A GPU that is busy with no memory traffic, one that works, and faults of any device."""

from collections.abc import Callable, Collection, Mapping

from hangdog.devices.reader import DeviceReader
from hangdog.devices.reading import Reading
from hangdog.diagnosis.gpus import has_traffic, spins
from hangdog.model.events import Event
from hangdog.sidecar.settings import Limits
from hangdog.sidecar.suspicion import NEVER, Observation, Progress, Suspicion

# Ticks between readings. NVML answers from a process that stays; each smi tool is started anew.
_NVML_TICKS, _TOOL_TICKS = 2, 15
_KEEP_STALLS = 24  # how long a fault counts, in multiples of --stall
_MOST_FAULTS = 50


class Devices:
    def __init__(self, limits: Limits, environment: Mapping[str, str]) -> None:
        self._limits = limits
        self._reader = DeviceReader(environment)
        self._reading = Reading()
        self._asked_at: float | None = None
        self._next = NEVER
        self._faults: list[tuple[float, Event]] = []
        self._spinning_since: dict[int, float] = {}
        self._progress = Progress()

    def sense(
        self, now: float, pids: Collection[int], uses_gpu: Callable[[], bool], seen: Observation
    ) -> list[Suspicion]:
        """Gives the spinning GPUs apart, as signs of ranks that wait."""
        if self._asked_at is not None:
            self._take(self._asked_at, pids, uses_gpu)
        if now >= self._next:
            self._reader.start()
            self._asked_at, self._next = now, now + (_TOOL_TICKS - 0.5) * self._limits.tick
        reading, stall = self._reading, self._limits.stall
        seen.signals["devices"] = (
            None if reading.devices else next(iter(reading.gaps), "no NVML, npu-smi or hl-smi")
        )
        seen.devices, seen.gaps = reading.devices, seen.gaps + reading.gaps
        seen.advance(self._progress)
        self._faults = [f for f in self._faults if now - f[0] < _KEEP_STALLS * stall]
        seen.events += [event for _, event in self._faults]
        if self._faults and now - (last := self._faults[-1][0]) < 3 * stall:
            seen.suspicions.append(Suspicion("fault", last - stall, True, despite_progress=True))
        return [Suspicion(("gpu", index), at) for index, at in self._spinning_since.items()]

    def close(self) -> None:
        self._reader.close()

    def _take(self, at: float, pids: Collection[int], uses_gpu: Callable[[], bool]) -> None:
        reading = self._reading = self._reader.finish(0)
        self._faults = [*self._faults, *((at, e) for e in reading.events)][-_MOST_FAULTS:]
        if reading.devices or not reading.gaps:
            self._asked_at = None
        if any(device.vendor == "nvidia" for device in reading.devices):
            self._next = at + (_NVML_TICKS - 0.5) * self._limits.tick
        own = [device for device in reading.devices if any(pid in pids for pid in device.pids)]
        # In a container NVML names other pids. Any GPU is then worth a look, and none is progress.
        spinning = list(filter(spins, own or reading.devices))
        if not own and spinning and not uses_gpu():
            spinning = []
        self._spinning_since = {d.index: self._spinning_since.get(d.index, at) for d in spinning}
        if not spinning and any(map(has_traffic, own)):
            self._progress = Progress(at, "its GPUs show memory traffic")
