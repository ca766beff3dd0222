"""Reads the table of `npu-smi info`, which has two rows for each chip.

| NPU   Name   | Health       | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip         | Bus-Id       | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
| 0     910B2  | OK           | 97.1        40                0    / 0             |
| 0            | 0000:C1:00.0 | 0           0    / 0          3332 / 65536         |

Cards with several chips put the device's number after the chip's. The 950 has a bar between its
number and its name, and no chip number. A table of processes follows.
"""

import re

from hangdog.model.devices import Device

ARGUMENTS = ("info",)

_VERSION = re.compile(r"Version: *([\w.]+)")
_CARD_ROW = r"^\| *(?P<card>\d{1,9})[ |]+(?P<name>[\w-]+) *\| *(?P<health>\w+) *\|.*\n"
_CHIP_ROW = r"\| *(?:(?P<chip>\d{1,9})(?: +(?P<number>\d{1,9}))? *)?\|(?: *\|)?"
_READINGS = r" *(?P<bus>[\w:.]+) *\| *(?P<busy>\d{1,3} )?(?P<memory>.*)"
_CHIP = re.compile(_CARD_ROW + _CHIP_ROW + _READINGS, re.MULTILINE)
_PROCESS = re.compile(r"^\| *(\d{1,9})(?: +(\d{1,9}))? *\| *(\d{1,9}) *\|", re.MULTILINE)
_USED_OF_TOTAL = re.compile(r"\b(\d{1,9}) */ *(\d{1,9})")


def parse(text: str) -> list[Device]:
    version = _VERSION.search(text)
    chip_table, _, process_table = text.partition("Process id")
    chips = {
        (row["card"], row["chip"] or ""): _device(row, version[1] if version else None)
        for row in _CHIP.finditer(chip_table)
    }
    for card, chip, pid in _PROCESS.findall(process_table):
        if device := chips.get((card, chip)):
            device.pids.append(int(pid))
    return list(chips.values())


def _device(row: re.Match[str], driver: str | None) -> Device:
    # HBM comes last, on the chips that have it.
    used = [int(used) for used, total in _USED_OF_TOTAL.findall(row["memory"]) if int(total)]
    return Device(
        "ascend",
        int(row["number"] or row["card"]),
        name=row["name"],
        driver=driver,
        busy_percent=int(row["busy"]) if row["busy"] else None,
        memory_used_bytes=used[-1] << 20 if used else None,
        health=row["health"],
        bus_id=row["bus"].lower() if ":" in row["bus"] else None,
    )
