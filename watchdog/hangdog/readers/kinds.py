"""Tells what a file is from its first bytes."""

import re
from typing import Literal

from hangdog.errors import HangdogError
from hangdog.readers.logs import flight_recorder

Kind = Literal["core", "report", "flight-recorder", "py-spy-json", "text"]

HEAD = 4096


def _through(command: str) -> str:
    return f"Try: {command} FILE | hangdog analyze -"


_UNPACK = "Unpack it first, and give the folder."
_FOREIGN = (
    (rb"\x7fELF", "a program or a library, not a core file", None),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"(?s).{257}ustar(?:\0|  \0)", "a tar archive", _UNPACK),
    (rb"\x1f\x8b", "packed with gzip twice", _through("zcat")),
    (rb"\xfd7zXZ", "packed with xz", _through("xzcat")),
    (rb"\x28\xb5\x2f\xfd", "packed with zstd", _through("zstdcat")),
    (rb"BZh\d1AY", "packed with bzip2", _through("bzcat")),
    (rb"\x89PNG|\xff\xd8\xff", "a picture", "Paste the text itself."),
    (rb"\x80[\x02-\x05]", "a binary pickle, but not a flight recorder's dump", None),
    (rb"(?:[\t-~]\0){16}", "in UTF-16", _through("iconv -f UTF-16LE -t UTF-8")),
    (rb"\xff\xfe|\xfe\xff", "in UTF-16", _through("iconv -f UTF-16 -t UTF-8")),
)
_CONTROLS = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1b"))
_REPORT = re.compile(rb'\s*\{\s*"(?:format"\s*:\s*\d+\s*,\s*"state|devices"\s*:.*"findings)"', re.S)
_PY_SPY = re.compile(rb'\s*\[\s*\{.*"(?:owns_gil|short_filename)"\s*:', re.S)


def kind_of(head: bytes) -> Kind:
    if not head:
        raise HangdogError("it is empty")
    if head.startswith(b"\x7fELF") and head[16:18] in (b"\4\0", b"\0\4"):
        return "core"
    if _REPORT.match(head):
        return "report"
    if _PY_SPY.match(head):
        return "py-spy-json"
    if flight_recorder.recognises(head):
        return "flight-recorder"
    for magic, what, remedy in _FOREIGN:
        if re.match(magic, head):
            raise HangdogError(f"it is {what}", remedy)
    if len(head.translate(None, _CONTROLS)) < 0.98 * len(head) - 1:
        raise HangdogError(
            "it is binary, and neither a core file nor a flight recorder's dump",
            "If it is a log with holes in it: tr -d '\\0' < FILE | hangdog analyze -"
            if not head.strip(b"\0")
            else None,
        )
    return "text"
