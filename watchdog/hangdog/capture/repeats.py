"""Recognises a stack that was unwound before: most threads of a pool have the same one.

An unwind depends only on the words that it reads. If another stack has the same words in the same
places, with pointers into the stack itself shifted alike, then it has the same frames.
"""

from collections.abc import Callable
from operator import itemgetter

from hangdog.capture.memory import Stack
from hangdog.capture.space import Trace

_KEPT = 16  # for each pc
_NEAR = 1 << 20  # a word this close above the stack pointer points into the stack


class _Pattern:
    def __init__(self, stack: Stack, trace: Trace) -> None:
        self.trace = trace
        words = {(address - stack.base) // 8: value for address, value in stack.words.items()}
        self._length = max(words) + 1
        self._shifted = [
            (i, v - stack.base) for i, v in words.items() if 0 <= v - stack.base < _NEAR
        ]
        fixed = [i for i, value in words.items() if not 0 <= value - stack.base < _NEAR]
        # With the first twice, since a getter of one item gives no tuple.
        self._fixed: Callable[..., tuple[int, ...]] = itemgetter(*fixed, fixed[0])
        self._expected = self._fixed(words)

    def fits(self, sp: int, words: memoryview) -> bool:
        return (
            len(words) >= self._length
            and self._fixed(words) == self._expected
            and (not self._shifted or all(words[i] == sp + gap for i, gap in self._shifted))
        )


class Repeats:
    def __init__(self) -> None:
        self._patterns: dict[int, list[_Pattern]] = {}

    def match(self, sp: int, pc: int, stack_top: bytes) -> Trace | None:
        words = memoryview(stack_top)[: len(stack_top) & ~7].cast("Q")
        for pattern in self._patterns.get(pc, ()):
            if pattern.fits(sp, words):
                return pattern.trace
        return None

    def remember(self, stack: Stack, trace: Trace) -> None:
        """Only a whole stack in which each return address was read from the stack itself."""
        from_stack = set(stack.words.values()).issuperset(trace.addresses[1:])
        in_copy = all(stack.holds(at) and (at - stack.base) % 8 == 0 for at in stack.words)
        if trace.addresses[1:] and not trace.truncated and from_stack and in_copy:
            patterns = self._patterns.setdefault(trace.addresses[0], [])
            patterns[:] = [_Pattern(stack, trace), *patterns[: _KEPT - 1]]
