"""Stops one thread for a few microseconds, to copy its registers and its stack."""

import ctypes
import os
from _thread import allocate_lock
from array import array
from collections.abc import Sequence
from ctypes import c_int, c_int64, c_uint64, c_void_p

from msgspec import Struct

from hangdog.capture.arch import ARCH
from hangdog.capture.native import LIBRARY, declare
from hangdog.capture.view import Syscall

PATIENCE = 0.5  # seconds; a thread that is inside the kernel cannot stop until it comes out
_CAPACITY = 128 << 10
_stop = declare(LIBRARY, "hangdog_stop", c_int, c_void_p)
_one_at_a_time = allocate_lock()
_buffer = ctypes.create_string_buffer(_CAPACITY)


class _Request(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("tid", "memory", "timeout_ns", "sp_index", "map_ends")),
        *((name, c_int64) for name in ("map_count", "stack", "capacity", "sleeps")),
        ("base", c_uint64),
        ("length", c_int64),
        ("error", c_int64),
        ("registers", c_uint64 * 64),
    )


class Stopped(Struct):
    user_registers: Sequence[int]
    base: int
    stack: bytes


def stop(tid: int, memory: int, map_ends: "array[int]", sleeps: int | None = None) -> Stopped:
    """`memory` is an open /proc/PID/mem. Raises OSError; the thread runs on in every case.

    If its count of voluntary switches is no longer `sleeps`, it is left alone: BlockingIOError.
    """
    request = _Request(
        tid,
        memory,
        int(PATIENCE * 1e9),
        ARCH.user_registers[ARCH.sp],
        *map_ends.buffer_info(),
        ctypes.addressof(_buffer),
        _CAPACITY,
        -1 if sleeps is None else sleeps,
    )
    with _one_at_a_time:
        if error := _stop(ctypes.byref(request)):
            raise OSError(error, os.strerror(error))
        stack = ctypes.string_at(_buffer, request.length)
    return Stopped(request.registers[: ARCH.user_register_count], request.base, stack)


def by_dwarf_number(user_registers: Sequence[int]) -> dict[int, int]:
    return {number: user_registers[index] for number, index in enumerate(ARCH.user_registers)}


def interrupted_syscall(user_registers: Sequence[int]) -> Syscall | None:
    """The call that the thread was in when it was stopped, or when its core was written."""
    number, registers = user_registers[ARCH.user_syscall_number], by_dwarf_number(user_registers)
    if number >> 63 or 2**64 - registers[ARCH.syscall_result] not in ARCH.interrupted_results:
        return None
    arguments = tuple(registers[register] for register in ARCH.syscall_arguments)
    return Syscall(number, arguments, registers[ARCH.sp], registers[ARCH.pc])
