"""Reads the rows of `hl-smi -Q`: `0, HL-225, 0000:33:00.0, 1.22.0-5f8fa9f, 768 MiB, 0 %`."""

from hangdog.model.devices import Device

_FIELDS = ("index", "name", "bus_id", "driver_version", "memory.used", "utilization.aip")
ARGUMENTS = ("-Q", ",".join(_FIELDS), "-f", "csv")


def parse(text: str) -> list[Device]:
    devices = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) != len(_FIELDS) or (index := _number(cells[0])) is None:
            continue
        _, name, bus_id, driver, memory, busy = cells
        mebibytes = _number(memory)
        devices.append(
            Device(
                "gaudi",
                index,
                name=name,
                driver=driver,
                busy_percent=_number(busy),
                memory_used_bytes=None if mebibytes is None else mebibytes << 20,
                bus_id=bus_id.lower(),
            )
        )
    return devices


def _number(cell: str) -> int | None:
    """The figure without its unit. A card that does not answer has N/A in its place."""
    figure = cell.partition(" ")[0]
    return int(figure) if figure.isdecimal() else None
