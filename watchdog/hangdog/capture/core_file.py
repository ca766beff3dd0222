"""The contents of an ELF core file: its threads' registers, its mappings and its memory."""

import os
import struct
from bisect import bisect_right
from typing import NamedTuple

from hangdog.capture import elf
from hangdog.capture.arch import ARCH, PAGE
from hangdog.capture.contents import open_same_file
from hangdog.capture.module import DELETED
from hangdog.capture.procfs import text
from hangdog.capture.view import Mapping
from hangdog.errors import HangdogError

_ET_CORE = 4
_NT_PRSTATUS, _NT_PRPSINFO, _NT_AUXV, _NT_SIGINFO, _NT_FILE = 1, 3, 6, 0x53494749, 0x46494C45
_AT_ENTRY, _AT_SYSINFO_EHDR = 9, 33
_PAIR, _TRIPLE = struct.Struct("<QQ"), struct.Struct("<QQQ")
_REGISTERS = struct.Struct(f"<{ARCH.user_register_count}Q")
_MAX_READ = 256 << 20


class Signal(NamedTuple):
    number: int
    code: int  # above zero when the kernel sent it, for a fault
    sender: int


class CoreFile:
    """Raises HangdogError, or struct.error where a note is damaged."""

    def __init__(self, path: str, descriptor: int) -> None:
        self.path, self._descriptor = path, descriptor
        self._size = os.fstat(descriptor).st_size
        self._files: dict[str, int | None] = {}
        segments = elf.segments(self._read_core, self._header())
        self._loads = sorted((s for s in segments if s.type == elf.PT_LOAD), key=_address)
        self.is_cut_short = any(s.offset + s.file_size > self._size for s in segments)
        notes = self._notes(segments)
        if not {_NT_PRSTATUS, _NT_PRPSINFO} <= notes.keys():
            raise HangdogError(f"{path} lists no threads", "Was it cut short by `ulimit -c`?")
        self.registers = {
            _integer(note, ARCH.prstatus_tid): _REGISTERS.unpack_from(note, ARCH.prstatus_registers)
            for note in notes[_NT_PRSTATUS]
        }
        info, name_at = notes[_NT_PRPSINFO][0], ARCH.prpsinfo_name
        self.pid = _integer(info, ARCH.prpsinfo_pid)
        self.name = text(info[name_at : name_at + 16].partition(b"\0")[0])
        self.arguments = text(info[name_at + 16 :].partition(b"\0")[0])  # its first 79 bytes
        cause = notes.get(_NT_SIGINFO, [bytes(20)])[0]
        self.signal = Signal(_integer(cause, 0), _integer(cause, 8), _integer(cause, 16))
        auxiliary = dict(_PAIR.iter_unpack(notes.get(_NT_AUXV, [b""])[0]))
        self._mapped = sorted(_mapped_files(notes.get(_NT_FILE, [bytes(16)])[0]))
        self._headers_at = {m.path: m.start for m in reversed(self._mapped) if m.offset == 0}
        self._vdso = auxiliary.get(_AT_SYSINFO_EHDR)
        program = self._mapped_at(auxiliary.get(_AT_ENTRY, 0))
        self.program = program.path if program else None

    def close(self) -> None:
        for descriptor in filter(None, self._files.values()):
            os.close(descriptor)

    def paths_of(self, path: str) -> list[str]:
        """Where to look for a file that the process had mapped."""
        path = path.removesuffix(DELETED)
        return [path, os.path.join(os.path.dirname(self.path), os.path.basename(path))]

    def has_file(self, path: str) -> bool:
        return self._open(path) is not None

    def mappings(self) -> list[Mapping]:
        found = {m.start: m._replace(permissions=self._permissions(m)) for m in self._mapped}
        for load in self._loads:
            name = "[vdso]" if load.address == self._vdso else ""
            end = min(load.address + load.memory_size, 2**64 - 1)
            mapping = found.get(load.address) or Mapping(load.address, end, "", 0, "0:0", 0, name)
            found[load.address] = mapping._replace(permissions=_spell(load.flags))
        return sorted(found.values())

    def read(self, address: int, size: int) -> bytes:
        """Memory. A core leaves out the pages that are still as the mapped file has them."""
        data = b""
        while len(data) < size:
            at, rest = address + len(data), size - len(data)
            piece = self._read_saved(at, rest) or self._read_mapped(at, rest)
            if not piece:
                break
            data += piece
        return data

    def _header(self) -> elf.Header:
        head = elf.header(self._read_core)
        if head is None or head.type != _ET_CORE:
            raise HangdogError(f"{self.path} is not a core file")
        if not head.is_native:
            raise HangdogError(
                f"{self.path} is not from a 64-bit {ARCH.machine} process",
                "Give `hangdog analyze` the output of gdb's `thread apply all bt` instead.",
            )
        return head

    def _notes(self, segments: list[elf.Segment]) -> dict[int, list[bytes]]:
        notes: dict[int, list[bytes]] = {}
        for segment in (s for s in segments if s.type == elf.PT_NOTE):
            for owner, kind, note in elf.notes(self._read_core(segment.offset, segment.file_size)):
                if owner == b"CORE":
                    notes.setdefault(kind, []).append(note)
        return notes

    def _read_core(self, offset: int, size: int) -> bytes:
        size = min(size, self._size - offset, _MAX_READ)
        return os.pread(self._descriptor, size, offset) if size > 0 else b""

    def _read_saved(self, address: int, size: int) -> bytes:
        index = bisect_right(self._loads, address, key=_address)
        if not index:
            return b""
        load = self._loads[index - 1]
        skip = address - load.address
        return self._read_core(load.offset + skip, min(size, load.file_size - skip))

    def _read_mapped(self, address: int, size: int) -> bytes:
        mapping = self._mapped_at(address)
        descriptor = self._open(mapping.path) if mapping else None
        if mapping is None or descriptor is None or self._was_lost(address):
            return b""
        offset = min(address - mapping.start + mapping.offset, 2**62)
        return os.pread(descriptor, min(size, mapping.end - address), offset)

    def _was_lost(self, address: int) -> bool:
        """Whether the page was dumped and then cut off. The file would show it unwritten."""
        return self.is_cut_short and any(
            0 <= address - s.address < s.file_size for s in self._loads
        )

    def _mapped_at(self, address: int) -> Mapping | None:
        index = bisect_right(self._mapped, address, key=lambda mapping: mapping.start)
        return self._mapped[index - 1] if index and address < self._mapped[index - 1].end else None

    def _open(self, path: str) -> int | None:
        """Only an ELF file, and only the build whose first page the core holds."""
        if path not in self._files:
            first_page = self._read_saved(self._headers_at.get(path, 0), PAGE) or elf.MAGIC
            is_elf = first_page.startswith(elf.MAGIC)
            self._files[path] = open_same_file(self.paths_of(path), first_page) if is_elf else None
        return self._files[path]

    def _permissions(self, mapping: Mapping) -> str:
        """gdb writes no segment for an unchanged mapping, so ask the file's own headers."""

        def read(offset: int, size: int) -> bytes:
            return self.read(self._headers_at.get(mapping.path, 0) + offset, min(size, PAGE))

        head = elf.header(read)
        loads = [s for s in (elf.segments(read, head) if head else ()) if s.type == elf.PT_LOAD]
        at_offset = [s.flags for s in loads if s.offset & -PAGE == mapping.offset]
        return _spell(max(at_offset, key=lambda flags: flags & 1, default=4))


def _address(segment: elf.Segment) -> int:
    return segment.address


def _integer(data: bytes, offset: int) -> int:
    return int(struct.unpack_from("<i", data, offset)[0])


def _spell(flags: int) -> str:
    return "".join(c if flags & bit else "-" for c, bit in zip("rwx", (4, 2, 1), strict=True)) + "p"


def _mapped_files(note: bytes) -> list[Mapping]:
    count, page_size = _PAIR.unpack_from(note)
    names_at = _PAIR.size + count * _TRIPLE.size
    spans = elf.records(_TRIPLE, note[_PAIR.size : names_at])
    return [
        Mapping(start, end, "", page * page_size, "0:0", 0, text(path))
        for (start, end, page), path in zip(spans, note[names_at:].split(b"\0"), strict=False)
    ]
