"""A module's unwind rules and names: read once, and shared by every process that loads it."""

import ctypes
import os
from _thread import allocate_lock
from bisect import bisect_right
from collections.abc import Sequence

from hangdog.capture import elf
from hangdog.capture.contents import memory_file
from hangdog.capture.elfutils import ElfFile, Rule
from hangdog.capture.module import Module
from hangdog.capture.symbols import Symbols

MAX_CACHED = 20_000  # addresses; a busy server shows new ones for as long as it is watched
_MAX_DEBUG_BYTES = 16 << 20  # debug sections are unpacked whole, so larger ones stay closed


class Image:
    """Takes over `descriptor`. Addresses are the file's own."""

    def __init__(self, descriptor: int, module: Module) -> None:
        self._file = ElfFile(descriptor)
        self._version = self._read_version()
        self._lock = allocate_lock()  # a reader that we gave up on may come back at any time
        self._sections = elf.named_sections(self._file.read)
        index = module.segment(elf.PT_GNU_EH_FRAME)
        self._starts = self._function_starts(index) if index else ()
        self._starts_base = index.address if index else 0
        self._symbols = Symbols()
        if exported := module.dynamic_symbols():
            self._symbols.add(self._file, *exported)
        self._add_full_symbols(self._file, self._sections)
        self._add_packed_symbols()
        self._rules: dict[int, Rule | None] = {}
        self._names: dict[int, str | None] = {}
        self._found: dict[str, tuple[int, int] | None] = {}

    def is_stale(self) -> bool:
        """Whether the file was rewritten in place. Touching our mapping could then kill us."""
        return self._read_version() != self._version

    def rule(self, address: int) -> Rule | None:
        if address not in self._rules:
            if len(self._rules) > MAX_CACHED:
                self._rules, self._names = {}, {}
            with self._lock:
                rule = self._file.rule(address)
                if rule is None and self._has_small_debug_frame():
                    rule = self._file.debug_rule(address)
            self._rules[address] = rule
        return self._rules[address]

    def names(self, addresses: set[int]) -> dict[int, str | None]:
        """A mapping that holds at least these addresses."""
        self._names.update(self._symbols.names(addresses.difference(self._names)))
        return self._names

    def symbol(self, name: str) -> tuple[int, int] | None:
        if name not in self._found:
            self._found[name] = self._symbols.find(name)
        return self._found[name]

    def function_start(self, address: int) -> int | None:
        """From the index of the unwind rules, which knows the functions that have no name."""
        if not self._starts or self.rule(address) is None:
            return None
        after = bisect_right(self._starts, address - self._starts_base)
        return self._starts_base + self._starts[after - 1] if after else None

    def _function_starts(self, index: elf.Segment) -> Sequence[int]:
        head = self._file.read(index.offset, 12)
        count = int.from_bytes(head[8:], "little")
        if head[:4] != elf.USUAL_INDEX or index.offset + 12 + 8 * count > self._file.size:
            return ()
        pairs = (ctypes.c_char * (8 * count)).from_address(self._file.address + index.offset + 12)
        return memoryview(pairs).cast("B").cast("i")[::2]

    def _read_version(self) -> tuple[int, int]:
        status = os.fstat(self._file.descriptor)
        return status.st_size, status.st_mtime_ns

    def _add_full_symbols(self, file: ElfFile, sections: dict[bytes, elf.Section]) -> None:
        symbols, names = sections.get(b".symtab"), sections.get(b".strtab")
        if symbols and names:
            self._symbols.add(file, (symbols.offset, symbols.size), (names.offset, names.size))

    def _add_packed_symbols(self) -> None:
        """Red Hat's stripped libraries keep their local names in a compressed ELF file inside."""
        packed = self._sections.get(b".gnu_debugdata")
        if packed is None:
            return
        import lzma

        data = self._file.read(packed.offset, min(packed.size, _MAX_DEBUG_BYTES))
        try:
            data = lzma.LZMADecompressor().decompress(data, _MAX_DEBUG_BYTES)
        except lzma.LZMAError:
            return
        descriptor = memory_file()
        os.write(descriptor, data)
        file = ElfFile(descriptor)
        self._add_full_symbols(file, elf.named_sections(file.read))

    def _has_small_debug_frame(self) -> bool:
        debug = {name: s.size for name, s in self._sections.items() if b"debug_" in name}
        return (
            any(name.endswith(b"_frame") for name in debug)
            and sum(debug.values()) <= _MAX_DEBUG_BYTES
        )
