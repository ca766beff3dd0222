"""A module's unwind rules and names: read once, and shared by every process that loads it."""

import ctypes
import os
import stat
import struct
import weakref
from _thread import allocate_lock
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from hangdog.capture import elf
from hangdog.capture.arch import ARCH
from hangdog.capture.elfutils import ElfFile, Rule
from hangdog.capture.module import Module, Span
from hangdog.capture.symbols import Symbols

_SHT_SYMTAB = 2
_MAX_DEBUG_BYTES = 16 << 20  # libdw unpacks every debug section, so larger ones stay closed
_MAX_COPY_BYTES = 128 << 20
# Version 1, a pc-relative pointer to .eh_frame, a count, and a table of 32-bit offsets.
_USUAL_INDEX = b"\x01\x1b\x03\x3b"


class Image:
    """Takes over `descriptor`. Addresses are the file's own."""

    def __init__(self, descriptor: int, module: Module) -> None:
        self._descriptor = descriptor
        self._version = _version(descriptor)
        self._file = ElfFile(descriptor)
        weakref.finalize(self, _close, self._file, descriptor).atexit = False
        self._lock = allocate_lock()  # a reader that we gave up on may come back at any time
        index = module.segment(elf.PT_GNU_EH_FRAME)
        self._starts = self._function_starts(index) if index else ()
        self._starts_base = index.address if index else 0
        self._head = elf.header(self._read)
        self._sections = elf.sections(self._read, self._head) if self._head else []
        tables = filter(None, [module.dynamic_symbols(), self._full_symbols()])
        self._symbols = Symbols(self._file, tables)
        self._rules: dict[int, Rule | None] = {}
        self._names: dict[int, str | None] = {}
        self._found: dict[str, tuple[int, int] | None] = {}

    def is_stale(self) -> bool:
        """Whether the file was rewritten in place. Touching our mapping could then kill us."""
        return _version(self._descriptor) != self._version

    def rule(self, address: int) -> Rule | None:
        if address not in self._rules:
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
        head = self._read(index.offset, 12)
        count = int.from_bytes(head[8:], "little")
        if head[:4] != _USUAL_INDEX or index.offset + 12 + 8 * count > self._file.size:
            return ()
        pairs = (ctypes.c_char * (8 * count)).from_address(self._file.address + index.offset + 12)
        return memoryview(pairs).cast("B").cast("i")[::2]

    def _read(self, offset: int, size: int) -> bytes:
        size = min(size, self._file.size - offset)
        return os.pread(self._descriptor, size, offset) if size > 0 else b""

    def _full_symbols(self) -> tuple[Span, Span] | None:
        for section in self._sections:
            if section.type == _SHT_SYMTAB and section.link < len(self._sections):
                strings = self._sections[section.link]
                return (section.offset, section.size), (strings.offset, strings.size)
        return None

    def _has_small_debug_frame(self) -> bool:
        if not self._head or self._head.names_section >= len(self._sections):
            return False
        table = self._sections[self._head.names_section]
        names = self._read(table.offset, table.size)
        debug = [s for s in self._sections if names.startswith((b".debug", b".zdebug"), s.name)]
        return b"debug_frame\0" in names and sum(s.size for s in debug) <= _MAX_DEBUG_BYTES


def _version(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


def _close(file: ElfFile, descriptor: int) -> None:
    file.close()
    os.close(descriptor)


def open_same_file(paths: Iterable[str], first_page: bytes) -> int | None:
    """Open the first path that holds what the target loaded, and not a later build of it."""
    for path in paths:
        try:
            # Opening a device or a pipe can have effects.
            if not stat.S_ISREG(os.stat(path).st_mode):
                continue
            with open(path, "rb", buffering=0) as file:
                start = file.read(len(first_page))
                if start and first_page.startswith(start):
                    return os.dup(file.fileno())
        except (OSError, ValueError):
            continue
    return None


def copy_from_memory(module: Module) -> int:
    """A sparse file with the parts that we need, for the vdso and for libraries that are gone."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(ARCH.memfd_create, b"image", 1)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.ftruncate(descriptor, min(max(s.offset + s.file_size for s in module.loads), 1 << 40))
    for offset, size in [*(module.dynamic_symbols() or ()), *_unwind_tables(module)]:
        for load in module.loads:
            if 0 <= offset - load.offset < load.file_size:
                end = min(offset + min(size, _MAX_COPY_BYTES), load.offset + load.file_size)
                for at in range(offset, end, 1 << 20):
                    data = module.read(at - load.offset + load.address, min(end - at, 1 << 20))
                    os.pwrite(descriptor, data, at)
    head = bytearray(module.first_page)
    # Section headers are not loaded, so the copy must not claim to have any.
    struct.pack_into("<Q", head, 0x28, 0)
    struct.pack_into("<HH", head, 0x3C, 0, 0)
    os.pwrite(descriptor, head, 0)
    return descriptor


def _unwind_tables(module: Module) -> list[Span]:
    index = module.segment(elf.PT_GNU_EH_FRAME)
    start = module.read(index.address, 8) if index else b""
    if index is None or start[:4] != _USUAL_INDEX:
        return []
    rules = index.address + 4 + int.from_bytes(start[4:], "little", signed=True)
    # Nothing records the size of .eh_frame, so take the rest of its segment.
    return [(index.offset, index.file_size), (module.file_offset(rules) or 0, _MAX_COPY_BYTES)]
