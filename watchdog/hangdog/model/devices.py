"""What an accelerator reports about itself."""

from typing import Literal

from msgspec import Struct


class Device(Struct):
    vendor: Literal["nvidia", "ascend", "gaudi"]
    index: int  # as the vendor's tool numbers it, which need not be CUDA's order
    uuid: str | None = None
    name: str | None = None
    host: str | None = None
    driver: str | None = None
    busy_percent: int | None = None  # share of the time in which a kernel ran
    memory_busy_percent: int | None = None  # share of the time with memory traffic
    memory_used_bytes: int | None = None
    pids: list[int] = []  # may be another PID namespace's: never proof on their own
    health: str | None = None  # the vendor's own word; "lost" for a GPU that NVML cannot reach
    bus_id: str | None = None  # as sysfs spells it: 0000:9b:00.0
    cuda: str | None = None  # the newest CUDA that the driver supports
