"""The process that calls NVML. For each line on standard input it prints one Reading as JSON."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec
import pynvml as nvml

from hangdog.devices.installed import NVIDIA_CONTROL
from hangdog.devices.reading import Reading
from hangdog.files import write_stdout
from hangdog.model.devices import Device
from hangdog.model.events import Event, Kind, Values

_NOT_INSTALLED = (nvml.NVML_ERROR_LIBRARY_NOT_FOUND, nvml.NVML_ERROR_DRIVER_NOT_LOADED)
_NOT_OFFERED = (
    nvml.NVML_ERROR_NOT_SUPPORTED,  # utilisation under MIG, for one
    nvml.NVML_ERROR_NO_PERMISSION,
    nvml.NVML_ERROR_FUNCTION_NOT_FOUND,
)
_FAULTS = {nvml.NVML_ERROR_GPU_IS_LOST: "lost", nvml.NVML_ERROR_RESET_REQUIRED: "needs a reset"}
_MOST_EVENTS = 256  # in one reading: a faulting kernel can raise Xids without end
_PID_LIMIT = 1 << 22


class Session:
    def __init__(self) -> None:
        nvml.nvmlInit()
        self._driver = _extra(nvml.nvmlSystemGetDriverVersion)
        cuda = _extra(nvml.nvmlSystemGetCudaDriverVersion_v2)
        self._cuda = f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None
        self._xids = _extra(nvml.nvmlEventSetCreate)
        self._known: dict[int, Device] = {}  # a GPU that gets lost keeps its name

    def read(self) -> Reading:
        reading = Reading()
        # A lost GPU may drop out of the count.
        for index in sorted({*range(nvml.nvmlDeviceGetCount()), *self._known}):
            try:
                reading.devices.append(self._measure(index))
            except nvml.NVMLError as error:
                self._record_failure(index, error, reading)
        reading.events += self._new_xids()
        return reading

    def _identify(self, index: int, handle: Any) -> Device:
        pci = _extra(nvml.nvmlDeviceGetPciInfo, handle)
        device = Device(
            "nvidia",
            index,
            uuid=_extra(nvml.nvmlDeviceGetUUID, handle),
            name=_extra(nvml.nvmlDeviceGetName, handle),
            driver=self._driver,
            cuda=self._cuda,
            bus_id=f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else None,
        )
        if self._xids is not None:
            kind = nvml.nvmlEventTypeXidCriticalError
            _extra(nvml.nvmlDeviceRegisterEvents, handle, kind, self._xids)
        return device

    def _measure(self, index: int) -> Device:
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        if index not in self._known:
            self._known[index] = self._identify(index, handle)
        rates = _optional(nvml.nvmlDeviceGetUtilizationRates, handle)
        memory = _optional(nvml.nvmlDeviceGetMemoryInfo, handle)
        processes = _extra(nvml.nvmlDeviceGetComputeRunningProcesses, handle) or []
        return msgspec.structs.replace(
            self._known[index],
            busy_percent=rates.gpu if rates else None,
            memory_busy_percent=rates.memory if rates else None,
            memory_used_bytes=memory.used if memory else None,
            # Some 535 drivers fill in a longer struct, which puts other fields where pids belong.
            pids=sorted({p.pid for p in processes if 0 < p.pid < _PID_LIMIT}),
        )

    def _record_failure(self, index: int, error: Any, reading: Reading) -> None:
        if fault := _FAULTS.get(error.value):
            device = self._known.get(index) or Device("nvidia", index, driver=self._driver)
            reading.devices.append(msgspec.structs.replace(device, health=fault))
            reading.events.append(_event("gpu-lost", f"GPU {index}: {error}", device))
        elif error.value != nvml.NVML_ERROR_NO_PERMISSION:  # a cgroup hides other jobs' GPUs so
            reading.gaps.append(f"NVML could not read GPU {index}: {error}")

    def _new_xids(self) -> list[Event]:
        events: dict[tuple[int, int], Event] = {}
        for _ in range(_MOST_EVENTS if self._xids is not None else 0):
            try:
                data = nvml.nvmlEventSetWait(self._xids, 0)
                index, xid = nvml.nvmlDeviceGetIndex(data.device), data.eventData
            except nvml.NVMLError:  # a timeout says that there are no more
                break
            if (index, xid) in events:
                events[index, xid].count += 1
            else:
                device = self._known.get(index) or Device("nvidia", index)
                events[index, xid] = _event("xid", f"Xid {xid} on GPU {index}", device, xid=xid)
        return list(events.values())


def _event(kind: Kind, text: str, device: Device, **figures: int) -> Event:
    values: Values = {"gpu": device.index, **figures}
    if device.bus_id:
        values["pci"] = device.bus_id
    return Event(kind, text, values, time=time.time(), source="NVML")


def _optional(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except nvml.NVMLError as error:
        if error.value in _NOT_OFFERED:
            return None
        raise


def _extra(function: Callable[..., Any], *arguments: Any) -> Any:
    """What must not cost us the utilisation. Sandboxes and virtual GPUs fail these in any way."""
    try:
        return function(*arguments)
    except nvml.NVMLError as error:
        if error.value in _FAULTS:
            raise
        return None


def serve() -> None:
    session = None
    for _ in sys.stdin.buffer:
        try:
            session = session or Session()
            reading = session.read()
        except nvml.NVMLError as error:
            no_hardware = error.value in _NOT_INSTALLED and not os.path.exists(NVIDIA_CONTROL)
            reading = Reading(gaps=[] if no_hardware else [f"NVML failed: {error}"])
        write_stdout(b"\n" + msgspec.json.encode(reading) + b"\n")


if __name__ == "__main__":
    serve()
