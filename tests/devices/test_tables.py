import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hangdog.devices import ascend, gaudi
from hangdog.model.devices import Device
from tests.devices.stand_ins import HL_SMI, npu_table

MB = 1 << 20
TWO_CHIPS_A_CARD = """\
| NPU   Name      | Health       | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip  Phy-ID    | Bus-Id       | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
| 3     Ascend910 | OK           | 170.0       40                0    / 0             |
| 0     6         | 0000:91:00.0 | 0           0    / 0          3100 / 65536         |
+-------------------------------------------------------------------------------------+
| 3     Ascend910 | Warning      | -           40                0    / 0             |
| 1     7         | 0000:93:00.0 | 100         0    / 0          50000/ 65536         |
| NPU     Chip    | Process id   | Process name | Process memory(MB) |
| 3       1       | 99           | python       | 46000              |
"""
NO_HBM = """\
| NPU     Name   | Health | Power(W)     Temp(C)           Hugepages-Usage(page) |
| Chip    Device | Bus-Id | AICore(%)    Memory-Usage(MB)                        |
| 8       310    | Alarm  | 12.8         50                0     / 969           |
| 0       0      | NA     | 5            1800 / 7759                             |
"""
NO_CHIP_NUMBER = """\
| NPU ID | Name        | Health       | Power(W)    Temp(C)           Hugepages-Usage(page) |
|        |             | Bus-Id       | NPU Util(%) Memory-Usage(MB)  HBM-Usage(MB)         |
| 2      | Ascend950PR | OK           | 200.0       50                0     / 0             |
|        |             | 0000:11:00.0 | 42          0    / 0          6000  / 131072        |
| NPU ID               | Process id   | Process name | Process memory(MB) |
| 2                    | 77           | python       | 300                |
"""


def test_npu_smi():
    first, second = ascend.parse(npu_table(("OK", "Critical")))
    assert first == Device(
        "ascend",
        0,
        name="910B3",
        driver="24.1.rc2",
        busy_percent=97,
        memory_used_bytes=60210 * MB,
        pids=[4711],
        health="OK",
        bus_id="0000:c0:00.0",
    )
    assert (second.index, second.health, second.pids) == (1, "Critical", [])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (TWO_CHIPS_A_CARD, [(6, "OK", 0, 3100, []), (7, "Warning", 100, 50000, [99])]),
        (NO_HBM, [(0, "Alarm", 5, 1800, [])]),
        (NO_CHIP_NUMBER, [(2, "OK", 42, 6000, [77])]),
    ],
    ids=["two chips a card", "no HBM", "no chip number"],
)
def test_other_npu_layouts(table, expected):
    assert [
        (d.index, d.health, d.busy_percent, d.memory_used_bytes // MB, d.pids)
        for d in ascend.parse(table)
    ] == expected


def test_hl_smi():
    idle, busy, silent = gaudi.parse(HL_SMI + "2, N/A, 0000:9b:00.0, N/A, N/A, N/A\n")
    assert (idle.name, idle.driver, idle.busy_percent) == ("HL-225", "1.22.0-0a1b2c3", 0)
    assert (busy.index, busy.busy_percent, busy.memory_used_bytes) == (1, 64, 90112 * MB)
    assert (silent.busy_percent, silent.memory_used_bytes) == (None, None)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 1500), st.integers(0, 40), st.text("|/ ,\n019²x", max_size=12))
def test_damaged_output_invents_no_device(start, length, noise):
    for parse, text in ((ascend.parse, npu_table()), (gaudi.parse, HL_SMI)):
        at = start % len(text)
        assert len(parse(text[:at] + noise + text[at + length :])) <= 2
