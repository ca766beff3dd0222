"""Evaluates the DWARF expressions of unwind rules: signal frames, PLTs and realigned stacks."""

import operator
from collections.abc import Callable

Expression = tuple[tuple[int, int, int], ...]  # an operation and its two operands

# DWARF 5, section 7.7.1.
PLUS_UCONST = 0x23
BREGX = 0x92
CALL_FRAME_CFA = 0x9C
_DEREF = 0x06
_CONSTANTS = range(0x08, 0x12)
_DUP = 0x12
_DROP = 0x13
_LITERALS = range(0x30, 0x50)
_BREGS = range(0x70, 0x90)
_REGX = 0x90
_STACK_VALUE = 0x9F
_BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x21: operator.or_,
    0x22: operator.add,
    0x24: lambda value, bits: value << min(bits, 64),
    0x25: operator.rshift,
    0x27: operator.xor,
    0x29: operator.eq,
    0x2A: operator.ge,
    0x2B: operator.gt,
    0x2C: operator.le,
    0x2D: operator.lt,
    0x2E: operator.ne,
}
_MASK = 2**64 - 1


class CutShort(Exception):
    """The stack cannot be followed further. The message says why, and quotes no memory."""


def signed(value: int) -> int:
    return value - 2**64 if value >> 63 else value


def evaluate(
    expression: Expression, register: Callable[[int], int], word: Callable[[int], int], cfa: int = 0
) -> int:
    stack: list[int] = []
    try:
        for code, first, second in expression:
            if code in _LITERALS:
                value = code - _LITERALS.start
            elif code in _CONSTANTS:
                value = first
            elif code in _BREGS:
                value = register(code - _BREGS.start) + first
            elif code in (BREGX, _REGX):
                value = register(first) + (second if code == BREGX else 0)
            elif code == CALL_FRAME_CFA:
                value = cfa
            elif code == PLUS_UCONST:
                value = stack.pop() + first
            elif code == _DEREF:
                value = word(stack.pop())
            elif code == _DUP:
                value = stack[-1]
            elif code in (_DROP, _STACK_VALUE):
                del stack[len(stack) - (code == _DROP) :]
                continue
            else:
                value = _BINARY[code](stack.pop(-2), stack.pop())
            stack.append(value & _MASK)
        return stack[-1]
    except LookupError:
        raise CutShort("an unwind rule uses an expression that we cannot evaluate") from None


def locate(
    expression: Expression, register: Callable[[int], int], word: Callable[[int], int], cfa: int
) -> int:
    """The value of a saved register. Its expression gives an address, unless it says otherwise."""
    result = evaluate(expression, register, word, cfa)
    return result if expression[-1][0] in (_STACK_VALUE, _REGX) else word(result)
