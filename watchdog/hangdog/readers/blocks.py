"""Cuts a stream into blocks of whole lines, with what a paste picked up on its way taken off."""

import codecs
from collections.abc import Iterable, Iterator

from hangdog.errors import HangdogError
from hangdog.readers import markup
from hangdog.readers.wraps import unwrap

MAX_LINE_BYTES = 16 << 20
_PASTE_BYTES = 256 << 10


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only text that starts like a paste is tidied throughout: a log is too large for that."""
    pasted = None
    for block in _whole_lines(chunks):
        if pasted is None:
            block = block.removeprefix(codecs.BOM_UTF8)
            head = block[:_PASTE_BYTES]
            pasted = len(head) == len(block) or _tidy(head) != head
        yield _tidy(block) if pasted else block


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each block ends with a newline, or with the carriage return of a progress bar."""
    block, rest = b"", b""
    for chunk in chunks:
        if block:
            yield block
        data = rest + chunk
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        # A carriage return at the very end may be half of a pair.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        block, rest = data[:end], data[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise HangdogError(
                f"it has a line longer than {MAX_LINE_BYTES >> 20} MB",
                "Shorten its lines first: cut -b 1-10000 FILE | hangdog analyze -",
            )
    if block or rest:
        yield block + rest + b"\n" * bool(rest)


def _tidy(block: bytes) -> bytes:
    text = block.decode(errors="surrogateescape")
    text = markup.without_pager(unwrap(markup.without_markdown(text)))
    return text.encode(errors="surrogateescape")
