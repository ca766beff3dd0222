"""Reads the table of `npu-smi info`.

| NPU   Name   | Health       | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip         | Bus-Id       | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
| 0     910B2  | OK           | 97.1        40                0    / 0             |
| 0            | 0000:C1:00.0 | 0           0    / 0          3332 / 65536         |

Cards with several chips put the device's number after the chip's. A table of processes follows.
"""

import re

from hangdog.model.devices import Device

ARGUMENTS = ("info",)

_VERSION = re.compile(r"Version: *([\w.]+)")
_NUMBERED = re.compile(r"([0-9]{1,9})(?: +(\S+))?")
_USED_OF_TOTAL = re.compile(r"\b([0-9]{1,9}) */ *([0-9]{1,9})")
_PROCESS_TABLE = "Process id"


def parse(text: str) -> list[Device]:
    version = _VERSION.search(text)
    chip_table, _, process_table = text.partition(_PROCESS_TABLE)
    chips: dict[tuple[int, str], Device] = {}
    rows = _rows(chip_table)
    for (card, name, health, _), (chip, number, bus_id, load) in zip(
        rows[::2], rows[1::2], strict=False
    ):
        busy = load.partition(" ")[0]
        # HBM comes last, on the chips that have it.
        used = [int(used) for used, total in _USED_OF_TOTAL.findall(load) if int(total)]
        chips[card, str(chip)] = Device(
            "ascend",
            int(number) if number.isdecimal() else card,
            name=name,
            driver=version[1] if version else None,
            busy_percent=int(busy) if busy.isdecimal() else None,
            memory_used_bytes=used[-1] << 20 if used else None,
            health=health,
            bus_id=bus_id.lower() if ":" in bus_id else None,
        )
    for card, chip_number, pid, _ in _rows(process_table):
        if pid.isdecimal() and (device := chips.get((card, chip_number))):
            device.pids.append(int(pid))
    return list(chips.values())


def _rows(table: str) -> list[tuple[int, str, str, str]]:
    """Of each row that starts with a number: that, the word after it, and the next two cells."""
    rows = []
    for line in table.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) >= 3 and (first := _NUMBERED.fullmatch(cells[0])):
            rows.append((int(first[1]), first[2] or "", cells[1], cells[2]))
    return rows
