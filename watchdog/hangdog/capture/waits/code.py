"""What x86-64 code does with a variable. A search for bytes: whatever it finds is inferred.

The encodings are those of Intel's Software Developer's Manual, volume 2.
"""

import re
from typing import NamedTuple

from hangdog.capture.arch import plt_slot
from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout
from hangdog.capture.waits.memory import number
from hangdog.model.threads import Frame

_LONGEST_FUNCTION = 1 << 16
_AHEAD = 2048  # how far past a frame's place to look for the end of an initialiser
_JUST_BEFORE = 48
_RDI = 7  # the register of a call's first argument

# lea reg, [rip+n]; mov reg, [rip+n], which reads the GOT; mov reg32, n, without PIE
_LOAD = re.compile(
    rb"(?=([\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d]|[\xb8-\xbf])(....))", re.S
)
# mov rdi, reg
_MOVE = re.compile(rb"([\x48\x4c])\x89([\xc7\xcf\xd7\xdf\xe7\xef\xf7\xff])")
# call; test eax, eax; then je or jne, short or near
_CALL_AND_BRANCH = re.compile(
    rb".{0,16}?(?:\xe8|\xff\x15)....(?:.{0,8}?\x85\xc0).{0,8}?([\x74\x75].|\x0f[\x84\x85]....)",
    re.S,
)

# Instructions that lead on to the next: moves, tests and conditional jumps, as after a sleep or a
# polling loop, and a function's epilogue. Then a call or a jump, direct or through the GOT.
_STRAIGHT_TO_CALL = (
    rb"(?s)(?:[\x48\x4c]?[\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d]....|[\xb8-\xbf]....|\x90"
    rb"|[\x40-\x4f]?[\x31\x84\x85\x89][\xc0-\xff]|[\x70-\x7f].|\x48\x83\xc4.|\x41?[\x58-\x5f]){1,10}?"
    rb"(\xe8|\xe9|\xff\x15|\xff\x25)(....)"
)


class _Load(NamedTuple):
    end: int  # of the instruction, within the code
    register: int
    value: int


def addresses(view: ProcessView, frame: Frame) -> set[int]:
    """The addresses that the frame's function has taken on the way to its place."""
    return {load.value for load in _loads(view, *_code(view, frame, 0))}


def initialises(view: ProcessView, frame: Frame, guard: int) -> bool:
    """Whether the frame stands between __cxa_guard_acquire's yes and __cxa_guard_release."""
    start, code = _code(view, frame, _AHEAD)
    passes = _passes(code, _loads(view, start, code), guard)
    place = (frame.address or 0) - start
    # Past the place, the code may already be another function's.
    for acquired in filter(None, (_CALL_AND_BRANCH.match(code, at) for at in passes if at < place)):
        branch, begin = acquired[1], acquired.end()
        opcode, distance = (branch[1], branch[2:]) if len(branch) > 2 else (branch[0], branch[1:])
        if opcode & 1:  # jne: the initialiser is out of line
            begin += int.from_bytes(distance, "little", signed=True)
        released = min((at for at in passes if at > begin), default=begin)
        if begin < place <= released:
            return True
    return False


def next_import(view: ProcessView, frame: Frame, variable: int) -> int | None:
    """The GOT slot of the frame's very next call, if that is given the variable's address."""
    place = frame.address or 0
    call = re.match(_STRAIGHT_TO_CALL, view.read(place, _JUST_BEFORE))
    if not call:
        return None
    start, code = _code(view, frame, call.end())
    if not any(start + at > place for at in _passes(code, _loads(view, start, code), variable)):
        return None
    target = place + call.end() + int.from_bytes(call[2], "little", signed=True)
    return target if len(call[1]) > 1 else plt_slot(view.read, target)


def _code(view: ProcessView, frame: Frame, ahead: int) -> tuple[int, bytes]:
    start, place = frame.entry, frame.address
    if not (start and place and 0 < place - start < _LONGEST_FUNCTION):
        return 0, b""
    return start, view.read(start, place - start + ahead)


def _loads(view: ProcessView, start: int, code: bytes) -> list[_Load]:
    loads = []
    for match in _LOAD.finditer(code):
        opcode, end = match[1], match.end(2)
        operand = int.from_bytes(match[2], "little", signed=True)
        if len(opcode) == 1:
            if operand > 0 and view.mapping_at(operand):  # one byte alone matches too often
                loads.append(_Load(end, opcode[0] & 7, operand))
            continue
        address = start + end + operand
        value = number(view, address, layout.POINTER) if opcode[1] == 0x8B else address
        loads.append(_Load(end, _register(opcode[0], opcode[2]), value or 0))
    return loads


def _register(prefix: int, modrm: int) -> int:
    return (prefix & 4) << 1 | modrm >> 3 & 7


def _passes(code: bytes, loads: list[_Load], variable: int) -> list[int]:
    """The ends of the instructions that make the variable's address a first argument."""
    passes = [load.end for load in loads if load.value == variable and load.register == _RDI]
    for move in _MOVE.finditer(code):
        register = _register(move[1][0], move[2][0])
        same = [load for load in loads if load.register == register and load.end <= move.start()]
        recent = [load for load in same if move.start() - load.end < _JUST_BEFORE]
        if any(load.value == variable for load in recent[-1:] or same):
            passes.append(move.end())
    return passes
