"""Finds the CUDA driver's frames in stacks that name no library, such as eu-stack's plain ones."""

import re

from msgspec.structs import replace

from hangdog.model.libc import is_system
from hangdog.model.threads import Frame
from hangdog.readers.stacks.frames import DRIVER

NOTE = (
    f"The text names no libraries, so frames were placed in {DRIVER} by their addresses and the "
    "CUDA calls that led to them. `eu-stack -m` prints the names."
)

_DRIVER_CALL = re.compile(r"cu[A-Z][a-z]")
_TOOLKIT_CALL = re.compile(r"cu(?:da|blas|dnn)[A-Z]")
_LIBRARY_APART = 1 << 20


def with_driver(frames: list[Frame]) -> list[Frame]:
    """The same list if there is nothing to add."""
    entry = next((i for i, frame in enumerate(frames) if not is_system(frame)), 0)
    if not entry or any(frame.module for frame in frames[: entry + 1]):
        return frames
    call = frames[entry]
    start = 1 + max((i for i, frame in enumerate(frames[:entry]) if frame.function), default=-1)
    if _DRIVER_CALL.match(call.function or ""):
        ours = list(range(start, entry + 1))
    elif _TOOLKIT_CALL.match(call.function or "") and call.address:
        # The toolkit enters the driver by no name, but the two lie apart in memory.
        inner = frames[start].address or call.address
        if abs(inner - call.address) < _LIBRARY_APART:
            return frames
        places = ((i, frames[i].address or call.address) for i in range(start, entry))
        ours = [i for i, at in places if abs(at - inner) < abs(at - call.address)]
    else:
        return frames
    placed = list(frames)
    for index in ours:
        placed[index] = replace(frames[index], module=DRIVER)
    return placed
