"""Names addresses from a file's symbol tables."""

import ctypes
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p

from hangdog.capture.elf import SYMBOL_SIZE
from hangdog.capture.elfutils import ElfFile, demangle
from hangdog.capture.module import Span
from hangdog.capture.native import LIBRARY, declare
from hangdog.capture.procfs import text

_cover = declare(LIBRARY, "hangdog_cover", None, c_void_p, c_void_p, c_uint64, c_void_p)
_find = declare(LIBRARY, "hangdog_find", c_int, c_void_p, c_char_p, c_void_p)


class _Table(ctypes.Structure):
    _fields_ = tuple((name, c_uint64) for name in ("symbols", "count", "strings", "strings_size"))


class _Match(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("start", c_uint64), ("size", c_uint64), ("is_local", c_uint64))


class Symbols:
    def __init__(self) -> None:
        self._tables: list[_Table] = []
        self._files: list[ElfFile] = []  # kept mapped

    def add(self, file: ElfFile, symbols: Span, strings: Span) -> None:
        if min(*symbols, *strings) >= 0 and max(sum(symbols), sum(strings)) <= file.size:
            count = symbols[1] // SYMBOL_SIZE
            table = _Table(file.address + symbols[0], count, file.address + strings[0], strings[1])
            self._tables.append(table)
            self._files.append(file)

    def names(self, addresses: Iterable[int]) -> dict[int, str | None]:
        """The function that covers each address, in one pass. A near miss is no name."""
        ordered = sorted(addresses)
        wanted, matches = (c_uint64 * len(ordered))(*ordered), (_Match * len(ordered))()
        for table in self._tables if ordered else ():
            _cover(byref(table), wanted, len(ordered), matches)
        return {
            address: text(demangle(match.name.partition(b"@")[0])) if match.name else None
            for address, match in zip(ordered, matches, strict=True)
        }

    def find(self, name: str) -> tuple[int, int] | None:
        match = _Match()
        if any(_find(byref(table), name.encode(), byref(match)) for table in self._tables):
            return match.start, match.size
        return None
