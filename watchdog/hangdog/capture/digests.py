"""Checksums of frames, which tell a call that never returned from the same call made again."""

from contextlib import suppress
from itertools import zip_longest
from zlib import crc32

from hangdog.capture.arch import ARCH
from hangdog.capture.expressions import CutShort
from hangdog.capture.memory import Stack
from hangdog.capture.space import AddressSpace, Trace

_MAX_FRAME_BYTES = 32 << 10


def frame_digests(
    space: AddressSpace, stack: Stack, trace: Trace, registers: dict[int, int]
) -> tuple[int, ...]:
    """For each frame: its own bytes, and the registers that it will get back, where known."""
    known = {number: registers.get(number) for number in ARCH.callee_saved}
    starts, digests = stack.frame_starts, []
    for site, start, end in zip_longest(trace.sites(), starts, starts[1:], fillvalue=0):
        own = stack.read(start, min(end - start, _MAX_FRAME_BYTES)) if end > start else b""
        digests.append(crc32(own, crc32(repr(known).encode())))
        rule = space.rules.get(site)
        for number in known.keys() & rule.saved.keys() if rule and end else ():
            with suppress(CutShort):
                known[number] = stack.word(end + space.rules[site].saved[number])
    return tuple(digests)
