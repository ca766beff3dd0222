"""glibc's race between `dlopen` and `pthread_create`, bug 19329."""

import os
import re
from collections.abc import Iterable

from hangdog.diagnosis.logs.glibc import TLS_RACE
from hangdog.doctor.checks import Check
from hangdog.doctor.library import Library

Version = tuple[int, int]

_FIXED_IN = (2, 34)
_BANNER = re.compile(rb"release version (\d{1,3}\.\d{1,3})")


def own_version() -> Version:
    return _parse((os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc "))


def version_among(libraries: Iterable[Library]) -> Version | None:
    """None for a program that is linked statically, or to another C library."""
    found = (library.search(_BANNER) for library in libraries if library.soname == "libc.so.6")
    return next((_parse(text) for text in found if text), None)


def check(version: Version) -> Check:
    name = "glibc {}.{}".format(*version)
    if version >= _FIXED_IN:
        return Check("glibc-tls-race", "pass", f"{name} has the fix")
    # Only a warning: distributions backport.
    summary = (
        f"{name} can crash in _dl_allocate_tls_init when threads start while libraries load, "
        "unless the distribution has backported the fix"
    )
    return Check("glibc-tls-race", "warn", summary, TLS_RACE)


def _parse(text: str) -> Version:
    major, minor = text.split(".")[:2]
    return int(major), int(minor)
