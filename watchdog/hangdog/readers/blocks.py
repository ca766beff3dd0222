"""Cuts a stream into blocks of whole lines, with what a paste picked up on its way taken off."""

import codecs
from collections.abc import Iterable, Iterator

from hangdog.errors import HangdogError
from hangdog.readers import markup
from hangdog.readers.inputs import CHUNK
from hangdog.readers.wraps import unwrap

MAX_LINE_BYTES = 16 << 20
_PASTE_BYTES = 256 << 10


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only text that starts like a paste is tidied throughout: a log is too large for that."""
    pasted = None
    for block in _whole_lines(chunks):
        if pasted is None:
            block = block.removeprefix(codecs.BOM_UTF8)
            pasted = len(block) <= _PASTE_BYTES or _is_paste(block[:_PASTE_BYTES])
        yield _tidy(block) if pasted else block


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each block ends with a newline, or with the carriage return of a progress bar."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        # A carriage return at the very end may be half of a pair.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        if len(chunk) < CHUNK and end < len(data):  # the last, and it lacks its newline
            data, end = data + b"\n", len(data) + 1
        if end:
            yield data[:end]
        rest = data[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise HangdogError(
                f"it has a line longer than {MAX_LINE_BYTES >> 20} MB",
                "Shorten its lines first: cut -b 1-10000 FILE | hangdog analyze -",
            )
    if rest:
        yield rest + b"\n"


def _tidy(block: bytes) -> bytes:
    text = block.decode(errors="surrogateescape")
    text = markup.without_escaped_lines(unwrap(markup.without_markdown(text)))
    # Colours may or may not have counted towards the width.
    if len(plain := markup.without_colours(text)) < len(text):
        text = unwrap(plain)
    return markup.without_pager(text).encode(errors="surrogateescape")


def _is_paste(head: bytes) -> bool:
    text = head.decode(errors="replace")
    is_wrapped_dump = "\n#1 " in text and unwrap(text) is not text
    return is_wrapped_dump or "-Type <" in text or markup.is_mostly_quoted(text)
