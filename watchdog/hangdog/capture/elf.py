"""Parses ELF headers through a `read(position, size)`, be it of a file or of a process's memory."""

import struct
from collections.abc import Callable, Iterator
from itertools import starmap

from msgspec import Struct

from hangdog.capture.arch import ARCH

Reader = Callable[[int, int], bytes]

MAGIC = b"\x7fELF"
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_GNU_EH_FRAME = 1, 2, 4, 0x6474E550
# How .eh_frame_hdr starts: version 1, a relative pointer, a count, and a table of 32-bit offsets.
USUAL_INDEX = b"\x01\x1b\x03\x3b"
DT_PLTRELSZ, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SONAME, DT_JMPREL = 2, 5, 6, 10, 14, 23
SYMBOL_SIZE = 24
RELOCATION = struct.Struct("<Q4xI8x")  # Elf64_Rela: its address, and the index of its symbol
_NT_GNU_BUILD_ID = 3
_PN_XNUM = 0xFFFF
_HEADER = struct.Struct("<4sB11xHH12xQQ6xHHHHH")
_SEGMENT = struct.Struct("<IIQQ8xQQ8x")
_SECTION = struct.Struct("<II16xQQ4xI16x")


class Segment(Struct, gc=False):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


class Section(Struct, gc=False):
    name: int  # an offset into the table of section names
    type: int
    offset: int
    size: int
    info: int


class Header(Struct, gc=False):
    magic: bytes
    word_class: int
    type: int
    machine: int
    segments_at: int
    sections_at: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_section: int

    @property
    def is_native(self) -> bool:
        return (self.word_class, self.machine) == (2, ARCH.elf_machine)


def header(read: Reader) -> Header | None:
    data = read(0, _HEADER.size)
    if len(data) < _HEADER.size or not data.startswith(MAGIC):
        return None
    return Header(*_HEADER.unpack(data))


def records(layout: struct.Struct, data: bytes) -> Iterator[tuple[int, ...]]:
    """The whole records of `data`, which a short read may have cut anywhere."""
    return layout.iter_unpack(data[: len(data) - len(data) % layout.size])


def segments(read: Reader, head: Header) -> list[Segment]:
    count = head.segment_count
    if count == _PN_XNUM:  # a core with more mappings than the field can count
        count = sum(first.info for first in sections(read, head)[:1])
    data = read(head.segments_at, min(count, 1 << 20) * _SEGMENT.size)
    return list(starmap(Segment, records(_SEGMENT, data)))


def sections(read: Reader, head: Header) -> list[Section]:
    data = read(head.sections_at, head.section_count * _SECTION.size)
    return list(starmap(Section, records(_SECTION, data)))


def named_sections(read: Reader) -> dict[bytes, Section]:
    head = header(read)
    found = sections(read, head) if head else []
    if head is None or head.names_section >= len(found):
        return {}
    names = read(found[head.names_section].offset, found[head.names_section].size)
    return {names[s.name : names.find(b"\0", s.name)]: s for s in found}


def notes(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """The owner, type and content of each note."""
    at = 0
    while at + 12 <= len(data):
        owner_size, size, kind = struct.unpack_from("<III", data, at)
        start = at + 12 + (owner_size + 3 & ~3)
        yield data[at + 12 : start].rstrip(b"\0"), kind, data[start : start + size]
        at = start + (size + 3 & ~3)


def build_id(data: bytes) -> str | None:
    for owner, kind, content in notes(data):
        if (owner, kind) == (b"GNU", _NT_GNU_BUILD_ID):
            return content[:64].hex()
    return None
