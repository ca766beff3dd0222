"""Stand-in executables for the vendors' tools. They print the tools' documented formats."""

import os

NPU_HEAD = """\
+------------------------------------------------------------------------------------------------+
| npu-smi 24.1.rc2                 Version: 24.1.rc2                                             |
+---------------------------+---------------+----------------------------------------------------+
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip                      | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
+===========================+===============+====================================================+
"""
NPU_CHIP = """\
| {0}     910B3               | {1:<13} | 95.2        41                0    / 0             |
| 0                         | 0000:C{0}:00.0  | 97          0    / 0          60210/ 65536         |
+===========================+===============+====================================================+
"""
NPU_PROCESSES = """\
+---------------------------+---------------+----------------------------------------------------+
| NPU     Chip              | Process id    | Process name             | Process memory(MB)      |
+===========================+===============+====================================================+
| 0       0                 | 4711          | python3                  | 56880                   |
+===========================+===============+====================================================+
| No running processes found in NPU 1                                                            |
+===========================+===============+====================================================+
"""
HL_SMI = """\
index, name, bus_id, driver_version, memory.used [MiB], utilization.aip [%]
0, HL-225, 0000:33:00.0, 1.22.0-0a1b2c3, 768 MiB, 0 %
1, HL-225, 0000:9A:00.0, 1.22.0-0a1b2c3, 90112 MiB, 64 %
"""


def npu_table(health=("OK", "OK")):
    return NPU_HEAD + "".join(NPU_CHIP.format(*chip) for chip in enumerate(health)) + NPU_PROCESSES


def install(folder, name, script):
    """Write a shell script, and give the variables that put it first on PATH."""
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def printing(text):
    return f"cat <<'END'\n{text}END"
