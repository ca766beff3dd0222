"""Gets at a module's contents: its own file if that is still there, else a copy from memory."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable

from hangdog.capture import elf
from hangdog.capture.arch import ARCH
from hangdog.capture.module import Module, Span

_MAX_COPY_BYTES = 128 << 20
_MFD_CLOEXEC = 1


def memory_file() -> int:
    # By number: a Python built for an old glibc has no `os.memfd_create`.
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(
        ARCH.memfd_create, b"", _MFD_CLOEXEC
    )
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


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
    descriptor = memory_file()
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
    if index is None or start[:4] != elf.USUAL_INDEX:
        return []
    rules = index.address + 4 + int.from_bytes(start[4:], "little", signed=True)
    # Nothing records the size of .eh_frame, so take the rest of its segment.
    return [(index.offset, index.file_size), (module.file_offset(rules) or 0, _MAX_COPY_BYTES)]
