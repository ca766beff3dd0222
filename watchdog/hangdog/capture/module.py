"""One executable or library, as its headers in the target's memory describe it."""

from hangdog.capture import elf
from hangdog.capture.arch import PAGE
from hangdog.capture.view import Mapping
from hangdog.model.threads import Library

DELETED = " (deleted)"
_MOST_RELOCATION_BYTES = 1 << 22
# The tables that a linker may put right after the symbols: hashes, strings, relocations, versions.
_DT_NEIGHBOURS = (4, 5, 7, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)

Span = tuple[int, int]  # an offset in the file, and a size


class Module:
    """Addresses here are the file's own; add `bias` for the process's."""

    def __init__(self, first: Mapping, read: elf.Reader) -> None:
        self.first = first  # the mapping that holds the headers
        self.path = first.path.removesuffix(DELETED)
        self._read = read
        self.first_page = read(first.start, PAGE)
        head = elf.header(self._read_head)
        self.segments = elf.segments(self._read_head, head) if head and head.is_native else []
        self.loads = [s for s in self.segments if s.type == elf.PT_LOAD]
        self.bias = first.start - (self.loads[0].address & -PAGE if self.loads else 0)
        ids = [elf.build_id(self._content(s)) for s in self.segments if s.type == elf.PT_NOTE]
        self._dynamic = self._read_dynamic()
        name = self._soname() or self.path.rpartition("/")[2]
        deleted = first.path.endswith(DELETED)
        self.library = Library(name, self.path, next(filter(None, ids), None), deleted)

    def read(self, address: int, size: int) -> bytes:
        return self._read(self.bias + address, size)

    def segment(self, kind: int) -> elf.Segment | None:
        return next((s for s in self.segments if s.type == kind), None)

    def load_at(self, address: int) -> elf.Segment | None:
        return next((s for s in self.loads if 0 <= address - s.address < s.file_size), None)

    def file_offset(self, address: int) -> int | None:
        load = self.load_at(address)
        return address - load.address + load.offset if load else None

    def dynamic_symbols(self) -> tuple[Span, Span] | None:
        """The exported symbols and their names. Unlike section headers, these are always loaded."""
        symbols, strings = self._pointer(elf.DT_SYMTAB), self._pointer(elf.DT_STRTAB)
        ends = [end for end in map(self._pointer, _DT_NEIGHBOURS) if end > symbols]
        load = self.load_at(symbols)
        symbols_at, strings_at = self.file_offset(symbols), self.file_offset(strings)
        if not (symbols and load and symbols_at and strings_at):
            return None
        size = min([load.address + load.file_size, *ends]) - symbols
        return (symbols_at, size), (strings_at, self._dynamic.get(elf.DT_STRSZ, 0))

    def lazy_import(self, slot: int) -> str | None:
        """The name in the relocation of one of the PLT's slots."""
        size = min(self._dynamic.get(elf.DT_PLTRELSZ, 0), _MOST_RELOCATION_BYTES)
        for address, index in elf.records(
            elf.RELOCATION, self.read(self._pointer(elf.DT_JMPREL), size)
        ):
            if address == slot:
                name = self.read(self._pointer(elf.DT_SYMTAB) + index * elf.SYMBOL_SIZE, 4)
                return self._string(int.from_bytes(name, "little"))
        return None

    def _read_head(self, offset: int, size: int) -> bytes:
        if offset + size <= PAGE:
            return self.first_page[offset : offset + size]
        return self._read(self.first.start + offset, min(size, 16 * PAGE))

    def _content(self, segment: elf.Segment) -> bytes:
        if segment.offset + segment.file_size <= PAGE:
            return self._read_head(segment.offset, segment.file_size)
        return self.read(segment.address, min(segment.file_size, 4 * PAGE))

    def _read_dynamic(self) -> dict[int, int]:
        segment = self.segment(elf.PT_DYNAMIC)
        data = self._content(segment) if segment else b""
        words = memoryview(data[: len(data) & ~15]).cast("Q").tolist()
        return dict(zip(words[::2], words[1::2], strict=True))

    def _pointer(self, tag: int) -> int:
        # The loader relocates some of these in place.
        value = self._dynamic.get(tag, 0)
        return value - self.bias if value and not self.load_at(value) else value

    def _soname(self) -> str:
        if elf.DT_SONAME not in self._dynamic:
            return ""
        return self._string(self._dynamic[elf.DT_SONAME]).rpartition("/")[2]

    def _string(self, offset: int) -> str:
        data = self.read(self._pointer(elf.DT_STRTAB) + offset, 256)
        return data.partition(b"\0")[0].decode(errors="backslashreplace")
