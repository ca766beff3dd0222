"""Reads the rows of `hl-smi -Q`: `0, HL-225, 0000:33:00.0, 1.22.0-5f8fa9f, 768 MiB, 0 %`."""

from collections.abc import Sequence

from hangdog.model.devices import Device

_FIELDS = ("index", "name", "bus_id", "driver_version", "memory.used", "utilization.aip")
ARGUMENTS = ("-Q", ",".join(_FIELDS), "-f", "csv")


def parse(text: str) -> list[Device]:
    devices = []
    columns: Sequence[str] = _FIELDS
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if cells[0] == "index":  # the header, in which a unit may follow each name
            columns = [cell.partition(" ")[0] for cell in cells]
        if len(cells) != len(columns) or (index := _number(cells[0])) is None:
            continue
        row = dict(zip(columns, cells, strict=True))
        mebibytes = _number(row.get("memory.used", ""))
        devices.append(
            Device(
                "gaudi",
                index,
                name=row.get("name"),
                driver=row.get("driver_version"),
                busy_percent=_number(row.get("utilization.aip", "")),
                memory_used_bytes=None if mebibytes is None else mebibytes << 20,
                bus_id=row.get("bus_id", "").lower() or None,
            )
        )
    return devices


def _number(cell: str) -> int | None:
    """The figure without its unit. A card that does not answer has N/A in its place."""
    figure = cell.partition(" ")[0]
    return int(figure) if figure.isdecimal() else None
