"""Finds a frame's end without its frame pointer, from x86-64 code and the words on the stack.

The trap is stale data: a function's unused locals hold return addresses of calls that ended long
ago. So the search starts above the locals, and passes over calls to other functions.
"""

import re
from collections.abc import Callable, Iterator

from hangdog.capture.arch import ARCH, plt_slot
from hangdog.capture.elfutils import Rule
from hangdog.capture.expressions import CutShort
from hangdog.capture.space import AddressSpace

# Where registers are saved, from the frame address.
LEAF_FRAME = {ARCH.pc: -8}
USUAL_FRAME = {ARCH.pc: -8, ARCH.fp: -16}
MAX_FRAME_SIZE = 1 << 20

_SCAN_BYTES = 128 << 10
_CODE_BYTES = 2048
_INDIRECT_CALL = (
    rb"(?s)\xff(?:[\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x53\x55-\x57].|\x54.."
    rb"|[\x15\x90-\x93\x95-\x97].{4}|[\x14\x94].{5})\Z"
)
# `mov rbp, rsp`, then `sub rsp, N` or `add rsp, -128`, with no call or return between them.
_PROLOGUE = rb"(?s)\x48\x89\xe5[^\xe8]{0,96}?\x48(?:\x83\xec(.)|\x81\xec(.{4})|\x83\xc4(\x80))"
# `sub rsp, REGISTER`, `mov rsp, REGISTER` or `and rsp, N`.
_MOVES_STACK = rb"[\x48\x4c][\x29\x89][\xc4\xcc\xd4\xdc\xe4\xec\xf4\xfc]|\x48\x83\xe4"
_JUMP = rb"(?s)(?=\xe9(.{4})|\xeb(.))"


def has_return_address(space: AddressSpace, word: Callable[[int], int], cfa: int) -> bool:
    try:
        return _callee(space, word(cfa - 8)) is not None
    except CutShort:
        return False


def frame_addresses(
    space: AddressSpace, word: Callable[[int], int], rule: Rule, site: int, sp: int
) -> Iterator[int]:
    """Where the frame of the function at `site` may end, the likeliest first."""
    if ARCH.pc not in rule.saved:
        return
    start = _entry(space, site)
    code = space.read(start, min(site - start, _CODE_BYTES)) if start else b""
    first = sp + _frame_size(rule, code) + 15 & -16
    if start and not re.search(_MOVES_STACK, code) and has_return_address(space, word, first):
        yield first
        return
    has_proof = False  # a call that names this function, beside which others count for nothing
    for cfa in range(first, first + _SCAN_BYTES, 16):
        try:
            callee = _callee(space, word(cfa - 8))
        except CutShort:
            return
        if callee and start and _leads(space, callee, start):
            has_proof = True
            yield cfa
        elif callee is not None and not (callee and start) and not has_proof:
            yield cfa


def _entry(space: AddressSpace, site: int) -> int | None:
    """The function's first instruction; None in a part that the compiler has split off."""
    start = space.function_start(site)
    rule = space.rule(start) if start else None
    return start if rule and rule.cfa_register == ARCH.sp else None


def _frame_size(rule: Rule, code: bytes) -> int:
    """Its pushes and its locals: all of the frame, unless the function calls `alloca`."""
    found = re.search(_PROLOGUE, code)
    local_bytes = int.from_bytes(b"".join(found.groups(b"")), "little") if found else 0
    pushes = -min(rule.saved.values())
    # Some compilers make room first, and save registers into it.
    return pushes + local_bytes if pushes <= 8 * len(rule.saved) else max(pushes, local_bytes + 16)


def _leads(space: AddressSpace, callee: int, start: int) -> bool:
    """Whether a call of `callee` gets to `start`, directly or by a tail call."""
    if callee == start:
        return True
    for jump in re.finditer(_JUMP, space.read(callee, _CODE_BYTES)):
        at, operand = callee + jump.start(), jump[1] or jump[2]
        target = at + 1 + len(operand) + int.from_bytes(operand, "little", signed=True)
        if space.function_start(at) != callee:
            break
        if space.is_code(target) and _through_plt(space, target) == start:
            return True
    return False


def _callee(space: AddressSpace, address: int) -> int | None:
    """What the call before `address` called: 0 if only a register knew, None if it is no call."""
    if not space.is_code(address - 1):
        return None
    if address not in space.callees:
        code = space.read(address - 7, 7)
        target = address + int.from_bytes(code[3:], "little", signed=True)
        if code[2:3] == b"\xe8" and space.is_code(target):
            space.callees[address] = _through_plt(space, target)
        else:
            space.callees[address] = 0 if re.search(_INDIRECT_CALL, code) else None
    return space.callees[address]


def _through_plt(space: AddressSpace, target: int) -> int:
    slot = plt_slot(space.read, target)
    return target if slot is None else int.from_bytes(space.read(slot, 8), "little")
