"""Core files that the kernel or gdb wrote are in tests/integration. These are the bad ones."""

import struct
import sys

import pytest

from hangdog.capture.core import read_core
from hangdog.errors import HangdogError


def header(machine=62, segments=0):
    fields = (4, machine, 1, 0, 64, 0, 0, 64, 56, segments, 0, 0, 0)
    return b"\x7fELF\x02\x01\x01" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", *fields)


def with_notes(*kinds):
    notes = b"".join(struct.pack("<III8s8x", 5, 8, kind, b"CORE") for kind in kinds)
    return header(segments=1) + struct.pack("<IIQ16xQ16x", 4, 0, 120, len(notes)) + notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a core file"),
        (header(machine=183), "not from a 64-bit x86_64 process"),
        (header(segments=9), "lists no threads"),
        (with_notes(1, 3), "damaged"),
    ],
    ids=["empty", "arm", "cut short", "short notes"],
)
def test_a_file_that_cannot_be_read_is_refused(content, message, tmp_path):
    (tmp_path / "core").write_bytes(content)
    with pytest.raises(HangdogError, match=message):
        read_core(tmp_path / "core")


def test_a_program_is_no_core():
    with pytest.raises(HangdogError, match="not a core file"):
        read_core(sys.executable)
