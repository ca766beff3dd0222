"""Which glibc a program has, and its race between `dlopen` and `pthread_create`, bug 19329."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hangdog.diagnosis.logs.glibc import TLS_RACE
from hangdog.doctor.checks import Check
from hangdog.doctor.library import Library

_FIXED_IN = (2, 34)
_BANNER = re.compile(rb"release version (\d{1,3}\.\d{1,3})")
_TUNABLE = re.compile(rb"(glibc\.rtld\.optional_static_tls)")


class Glibc(NamedTuple):
    version: str
    tunable_tls: bool  # from 2.32, but RHEL 8 has it in 2.28, so the loader itself is asked


def among(libraries: Sequence[Library]) -> Glibc | None:
    """None for a program that is linked statically, or to another C library."""
    libc = next((library for library in libraries if library.soname == "libc.so.6"), None)
    version = libc and libc.search(_BANNER)
    loaders = (library for library in libraries if library.soname.startswith("ld-linux"))
    return Glibc(version, any(loader.search(_TUNABLE) for loader in loaders)) if version else None


def check(glibc: Glibc) -> Check:
    if tuple(map(int, glibc.version.split("."))) >= _FIXED_IN:
        return Check("glibc-tls-race", "pass", f"glibc {glibc.version} has the fix")
    summary = (
        f"glibc {glibc.version} can crash in _dl_allocate_tls_init when threads start while "
        "libraries load, unless the distribution has backported the fix"
    )
    return Check("glibc-tls-race", "warn", summary, TLS_RACE)
