"""Loads a pickle that anyone may have written.

With every import refused, a pickle can build only plain data. A few bytes can still ask for
gigabytes, hash a tuple for ever or overflow the C stack, so it is loaded in a child with limits.
"""

import faulthandler
import io
import os
import pickle
import resource
from collections.abc import Callable
from typing import NoReturn

_BASE_MEMORY = 64 << 20
_MAX_MEMORY = 1 << 30
_MEMORY_PER_BYTE = 40  # real dumps need about 15
_BYTES_PER_SECOND = 4 << 20  # of CPU time; real dumps load ten times as fast
_TOO_MUCH = "it asks for far more memory or time than a file of its size can need"


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"it asks to import {module}.{name}, and nothing in a pickle is run")


def extract(data: bytes, summarise: Callable[[object], bytes]) -> bytes:
    """What `summarise` makes of the pickle's content. Raises ValueError with the reason."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        status = 2
        try:
            status, answer = _load(data, summarise)
            with open(writing, "wb") as pipe:
                pipe.write(answer)
        finally:
            os._exit(status)
    os.close(writing)
    with open(reading, "rb") as output:
        answer = output.read()
    if os.waitpid(child, 0)[1]:
        raise ValueError(answer.decode() or _TOO_MUCH)
    return answer


def _load(data: bytes, summarise: Callable[[object], bytes]) -> tuple[int, bytes]:
    with open("/proc/self/statm") as statm:
        mapped = int(statm.read().split()[0]) * resource.getpagesize()
    room = min(_MAX_MEMORY, _BASE_MEMORY + _MEMORY_PER_BYTE * len(data))
    _limit(resource.RLIMIT_AS, mapped + room)
    _limit(resource.RLIMIT_CPU, 2 + len(data) // _BYTES_PER_SECOND)
    _limit(resource.RLIMIT_CORE, 0)
    faulthandler.disable()  # a crash here is reported as a bad file
    try:
        return 0, summarise(_DataOnly(io.BytesIO(data)).load())
    except Exception as error:  # a damaged pickle can raise nearly anything
        return 1, str(error)[:300].encode(errors="replace")


def _limit(which: int, value: int) -> None:
    hard = resource.getrlimit(which)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(which, (value, value))
