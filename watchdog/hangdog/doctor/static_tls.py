"""Libraries that take much of the little static TLS that glibc keeps for `dlopen`."""

import re
from collections.abc import Mapping, Sequence
from operator import itemgetter

from hangdog.diagnosis.logs.glibc import static_tls_advice
from hangdog.doctor.checks import Check
from hangdog.doctor.library import Library

# glibc's elf/dl-tls.c. With the tunable for the optional part came a bound on what TLS
# descriptors may take.
_SURPLUS, _DEFAULT_OPTIONAL = 1664, 512
_TUNABLE = re.compile(r"glibc\.rtld\.optional_static_tls=(0x[0-9a-fA-F]{1,12}|[1-9][0-9]{0,12})")
_NAMED = 5


def check(libraries: Sequence[Library], tunable: bool, environment: Mapping[str, str]) -> Check:
    """`libraries` are those that `dlopen` has loaded, or may."""
    room = _room(environment) if tunable else _SURPLUS
    # Copies with one soname are loaded once, and the largest stands for them.
    sizes = [(library.static_tls(descriptors=not tunable), library) for library in libraries]
    sizes.sort(key=itemgetter(0))
    claims = {library.soname: (size, library.path) for size, library in sizes if size}
    largest = sorted(claims.values(), reverse=True)
    total = sum(size for size, _ in largest)
    count = "1 library" if len(libraries) == 1 else f"{len(libraries)} libraries"
    summary = f"{total} bytes claimed in {count}, of about {room} that glibc keeps for dlopen"
    if not libraries:
        summary = "no library is loaded late, so none takes the room that glibc keeps for dlopen"
    if total <= room // 2:
        return Check("static-tls", "pass", summary)
    named = ", ".join(f"{path} ({size})" for size, path in largest[:_NAMED])
    # Only a warning: a library that is linked in, or never loaded, takes none of this room.
    return Check("static-tls", "warn", f"{summary}: {named}", static_tls_advice(largest[0][1]))


def _room(environment: Mapping[str, str]) -> int:
    settings = _TUNABLE.findall(environment.get("GLIBC_TUNABLES", ""))
    return _SURPLUS - _DEFAULT_OPTIONAL + int(settings[-1], 0) if settings else _SURPLUS
