"""Where a thread sleeps: in whose code, under which call of glibc's, and called from where."""

import os
import re
from itertools import takewhile
from typing import NamedTuple

from hangdog.capture.view import ProcessView
from hangdog.model.libc import family_of
from hangdog.model.threads import Frame

_GLIBC = re.compile(r"(libc|libpthread|libdl|ld|ld-linux-x86-64)(-2\.\d+)?\.so")


class Site(NamedTuple):
    in_glibc: bool  # asleep in glibc's own code, which syscall() is not
    static: bool = False  # the program has no C library apart from itself
    family: str | None = None  # of the innermost call with a telling name
    call: str | None = None  # the name under which the program called glibc
    caller: Frame | None = None  # the first frame outside glibc

    @property
    def unwound(self) -> bool:
        """Whether the lack of a name means anything. A scan of /proc alone has no frames."""
        return self.caller is not None


def is_glibc(frame: Frame) -> bool:
    return _GLIBC.match(frame.module or "") is not None


def site_of(view: ProcessView, pc: int, frames: tuple[Frame, ...]) -> Site:
    inside = list(takewhile(is_glibc, frames))
    caller = frames[len(inside)] if len(inside) < len(frames) else None
    raw = view.symbol("libc.so", "syscall")
    if raw is None:
        return Site(in_glibc=bool(inside), static=not inside, caller=caller)
    if raw[0] <= pc <= raw[0] + raw[1] or not (inside or _maps_glibc(view, pc)):
        return Site(in_glibc=False, caller=caller)
    family = next(filter(None, map(family_of, inside)), None)
    return Site(True, False, family, inside[-1].function if inside else None, caller)


def _maps_glibc(view: ProcessView, pc: int) -> bool:
    mapping = view.mapping_at(pc)
    return mapping is not None and _GLIBC.match(os.path.basename(mapping.path)) is not None
