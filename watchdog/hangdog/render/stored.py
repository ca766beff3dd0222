"""A report as JSON, and as a folder that holds it in every form."""

import os
from collections.abc import Iterator

import msgspec

from hangdog.documents import decode_stored
from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_atomically
from hangdog.model.report import FORMAT, Report

_THREADS_AT_ONCE = 200


def to_json(report: Report) -> bytes:
    return b"".join(json_pieces(report))


def json_pieces(report: Report) -> Iterator[bytes]:
    """The JSON a little at a time: that of 10,000 threads outweighs all the rest of a dump."""
    # No text can be mistaken for the marker, since its quotes would be escaped.
    rest = msgspec.json.encode(msgspec.structs.replace(report, threads=[]))
    before, after = rest.split(b'"threads":[],"gaps":')
    yield before + b'"threads":['
    for start in range(0, len(report.threads), _THREADS_AT_ONCE):
        threads = msgspec.json.encode(report.threads[start : start + _THREADS_AT_ONCE])
        yield b"," * bool(start) + threads[1:-1]
    yield b'],"gaps":' + after + b"\n"


def from_json(data: bytes) -> Report:
    try:
        return decode_stored(data, Report, FORMAT, "the report")
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HangdogError(f"not a whole hangdog report: {error}") from None


def save(report: Report, folder: str | os.PathLike[str]) -> None:
    from hangdog.render.html import to_html
    from hangdog.render.text import to_text

    private_folder(folder)
    # The JSON goes first: the other two can be made again from it.
    write_atomically(os.path.join(folder, "report.json"), to_json(report))
    write_atomically(os.path.join(folder, "report.txt"), to_text(report, all_threads=True).encode())
    write_atomically(os.path.join(folder, "report.html"), to_html(report).encode())
