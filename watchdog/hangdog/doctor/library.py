"""What an ELF file says about itself. Unlike capture, this serves Arm too: Ascend hosts are."""

import os
import re
import struct
from functools import cached_property

from hangdog.capture import elf

_PT_TLS = 7
_DT_NEEDED, _DT_RELA, _DT_RELASZ, _DT_RELACOUNT = 1, 7, 8, 0x6FFFFFF9
_DYNAMIC = struct.Struct("<QQ")
_RELOCATION = struct.Struct("<8xII8x")  # type, symbol
_SYMBOL_SECTION_AT = 6
# By e_machine, x86-64 and AArch64: the relocations of an initial-exec access and a TLS descriptor.
_TLS_RELOCATIONS = {62: (18, 36), 183: (1030, 1031)}
_CHUNK = 4 << 20
_MOST_BYTES = 64 << 20  # of one table, whatever a damaged header claims


class Library:
    """`path` is as its users know it, and `location` is where we can open it."""

    def __init__(self, path: str, location: str | None = None) -> None:
        self.path = path
        self.name = os.path.basename(path)
        self._location = location or path
        head = elf.header(self._read)
        self._machine = head.machine if head else 0
        self._segments = elf.segments(self._read, head) if head and head.word_class == 2 else []

    @cached_property
    def soname(self) -> str:
        return next(iter(self._strings(elf.DT_SONAME)), self.name)

    @cached_property
    def needed(self) -> list[str]:
        return self._strings(_DT_NEEDED)

    @cached_property
    def build_id(self) -> str | None:
        notes = (self._content(s) for s in self._segments if s.type == elf.PT_NOTE)
        return next(filter(None, map(elf.build_id, notes)), None)

    def static_tls(self, descriptors: bool = False) -> int:
        """The bytes of static TLS that loading it takes; with `descriptors`, may take.

        DF_STATIC_TLS would not do: Arm's linker omits it, and x86's also sets it for a library
        that only reaches into another's block, as libm does for errno.
        """
        size = sum(s.memory_size for s in self._segments if s.type == _PT_TLS)
        kinds = _TLS_RELOCATIONS.get(self._machine, ())[: 2 if descriptors else 1]
        if not (size and kinds):
            return 0
        symbols = {symbol for kind, symbol in self._relocations() if kind in kinds}
        return size if any(map(self._defines, symbols)) else 0

    def search(self, pattern: re.Pattern[bytes]) -> str | None:
        """The first group of the first match, which must be shorter than a kilobyte."""
        position = 0
        while data := self._read(position, _CHUNK + 1024):
            if (found := pattern.search(data)) and found.start() < _CHUNK:
                return found[1].decode()
            position += _CHUNK
        return None

    @cached_property
    def _dynamic(self) -> list[tuple[int, ...]]:
        tables = (self._content(s) for s in self._segments if s.type == elf.PT_DYNAMIC)
        return list(elf.records(_DYNAMIC, next(tables, b"")))

    def _entry(self, wanted: int) -> int:
        return next((value for tag, value in self._dynamic if tag == wanted), 0)

    def _strings(self, wanted: int) -> list[str]:
        table = self._entry(elf.DT_STRTAB)
        found = (self._at(table + value, 256) for tag, value in self._dynamic if tag == wanted)
        return [os.fsdecode(text.partition(b"\0")[0]) for text in found]

    def _relocations(self) -> set[tuple[int, ...]]:
        # The relative ones come first, and are nearly all of a large library's.
        skipped = self._entry(_DT_RELACOUNT) * _RELOCATION.size
        data = self._at(self._entry(_DT_RELA) + skipped, self._entry(_DT_RELASZ) - skipped)
        lazy = self._at(self._entry(elf.DT_JMPREL), self._entry(elf.DT_PLTRELSZ))
        return {*elf.records(_RELOCATION, data), *elf.records(_RELOCATION, lazy)}

    def _defines(self, symbol: int) -> bool:
        """Symbol 0 stands for a variable that is private to the file."""
        address = self._entry(elf.DT_SYMTAB) + symbol * elf.SYMBOL_SIZE + _SYMBOL_SECTION_AT
        return symbol == 0 or any(self._at(address, 2))

    def _content(self, segment: elf.Segment) -> bytes:
        return self._read(segment.offset, segment.file_size)

    def _at(self, address: int, size: int) -> bytes:
        for load in self._segments:
            if load.type == elf.PT_LOAD and 0 <= address - load.address < load.file_size:
                return self._read(address - load.address + load.offset, size)
        return b""

    def _read(self, position: int, size: int) -> bytes:
        if size <= 0 or position >= 1 << 48:
            return b""
        with open(self._location, "rb", buffering=0) as file:
            return os.pread(file.fileno(), min(size, _MOST_BYTES), position)
