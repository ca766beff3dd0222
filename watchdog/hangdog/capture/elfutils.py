"""Unwind rules from libdw, and C++ names from libstdc++.

Stock images have no libdw, and no wheel ships it alone. PyStack's extension module links it, so
opening that module resolves all that we need, however PyStack was built.
"""

import ctypes
import os
import weakref
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint8, c_uint64, c_void_p

from msgspec import Struct

from hangdog.capture.arch import ARCH
from hangdog.capture.expressions import BREGX, CALL_FRAME_CFA, PLUS_UCONST, Expression, signed
from hangdog.capture.native import declare, package_folder

_EV_CURRENT = 1
_ELF_C_READ_MMAP = 8


class Rule(Struct):
    """How to find a caller's registers. The frame address (CFA) is the caller's stack pointer."""

    cfa_register: int | None  # None where `cfa_expression` applies
    cfa_offset: int
    saved: dict[int, int]  # where registers were pushed, from the frame address
    computed: dict[int, Expression]  # registers that take more than that
    cfa_expression: Expression
    is_signal: bool


class _Op(ctypes.Structure):
    _fields_ = (("atom", c_uint8), ("first", c_uint64), ("second", c_uint64), ("offset", c_uint64))


def _open() -> ctypes.CDLL:
    folder = package_folder("pystack")
    [name] = [n for n in os.listdir(folder) if n.startswith("_pystack.") and n.endswith(".so")][:1]
    return ctypes.CDLL(os.path.join(folder, name))


_library = _open()
_P = c_void_p
declare(_library, "elf_version", c_int, c_int)(_EV_CURRENT)
_elf_begin = declare(_library, "elf_begin", _P, c_int, c_int, _P)
_elf_end = declare(_library, "elf_end", c_int, _P)
_elf_rawfile = declare(_library, "elf_rawfile", _P, _P, _P)
_getcfi_elf = declare(_library, "dwarf_getcfi_elf", _P, _P)
_cfi_end = declare(_library, "dwarf_cfi_end", c_int, _P)
_dwarf_begin = declare(_library, "dwarf_begin_elf", _P, _P, c_int, _P)
_dwarf_end = declare(_library, "dwarf_end", c_int, _P)
_getcfi = declare(_library, "dwarf_getcfi", _P, _P)
_addrframe = declare(_library, "dwarf_cfi_addrframe", c_int, _P, c_uint64, _P)
_frame_info = declare(_library, "dwarf_frame_info", c_int, _P, _P, _P, _P)
_frame_cfa = declare(_library, "dwarf_frame_cfa", c_int, _P, _P, _P)
_frame_register = declare(_library, "dwarf_frame_register", c_int, _P, c_int, _P, _P, _P)
_demangle = declare(_library, "__cxa_demangle", _P, c_char_p, _P, _P, _P)
_free = declare(ctypes.CDLL(None), "free", None, _P)


def demangle(name: bytes) -> bytes:
    # Without the prefix, a C function named `f` would come back as `float`.
    pointer = _demangle(name, None, None, None) if name.startswith(b"_Z") else None
    if not pointer:
        return name
    try:
        return ctypes.string_at(pointer)
    finally:
        _free(pointer)


class ElfFile:
    """An ELF file, mapped at `address`. Takes over `descriptor`. Not for two threads at once."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._elf = _elf_begin(descriptor, _ELF_C_READ_MMAP, None)
        size = c_size_t()
        self.address: int = _elf_rawfile(self._elf, byref(size)) or 0
        self.size = size.value
        self._eh_frame = _getcfi_elf(self._elf)
        self._debug: list[int] = []  # opened on first use
        closer = weakref.finalize(self, _close, descriptor, self._elf, self._eh_frame, self._debug)
        closer.atexit = False  # a reader that we gave up on may still be using it

    def read(self, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        return os.pread(self.descriptor, size, offset) if size > 0 else b""

    def rule(self, address: int) -> Rule | None:
        return _rule(self._eh_frame, address)

    def debug_rule(self, address: int) -> Rule | None:
        """From .debug_frame, where Go keeps its rules. This unpacks all the debug sections."""
        if not self._debug:
            self._debug.append(_dwarf_begin(self._elf, 0, None))
        return _rule(_getcfi(self._debug[0]), address)


def _close(descriptor: int, elf: int, eh_frame: int, debug: list[int]) -> None:
    for dwarf in debug:
        _dwarf_end(dwarf)
    _cfi_end(eh_frame)
    _elf_end(elf)
    os.close(descriptor)


def _rule(table: int | None, address: int) -> Rule | None:
    frame = c_void_p()
    if not table or _addrframe(table, address, byref(frame)):
        return None
    try:
        return _decode(frame)
    finally:
        _free(frame)


def _decode(frame: c_void_p) -> Rule | None:
    is_signal, ops, count, scratch = c_bool(), POINTER(_Op)(), c_size_t(), (_Op * 3)()
    results = byref(ops), byref(count)

    def expression() -> Expression:
        return tuple((op.atom, op.first, op.second) for op in ops[: count.value])

    _frame_info(frame, None, None, byref(is_signal))
    if _frame_cfa(frame, *results) or not count.value:
        return None
    cfa = expression()
    saved, computed = {}, {}
    for register in range(ARCH.pc + 1) if is_signal else (*ARCH.callee_saved, ARCH.sp, ARCH.pc):
        if _frame_register(frame, register, scratch, *results) or not count.value:
            continue
        match expression():
            case ((first, _, _), (second, offset, _)) if (first, second) == _AT_OFFSET:
                saved[register] = signed(offset)
            case ((first, _, _), _) if register == ARCH.sp and first == CALL_FRAME_CFA:
                pass  # the default: it equals the frame address
            case other:
                computed[register] = other
    if len(cfa) == 1 and cfa[0][0] == BREGX:
        return Rule(cfa[0][1], signed(cfa[0][2]), saved, computed, (), is_signal.value)
    return Rule(None, 0, saved, computed, cfa, is_signal.value)


_AT_OFFSET = (CALL_FRAME_CFA, PLUS_UCONST)
