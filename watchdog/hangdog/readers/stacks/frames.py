"""Makes the same Frame of each tool's way to write one."""

import re
from functools import lru_cache

from hangdog.model.threads import Frame, PythonFrame
from hangdog.secrets import mask_text

MAX_NAME = 2000
DRIVER = "libcuda.so.1"

# What tools and people write for a function with no name.
_UNNAMED = re.compile(r"\?+|\.\.\.|…|X{3,}|libcuda_[\da-f]{8,}|_*lldb_unnamed_symbol.*|<unknown>|")
_DECORATION = re.compile(r"@@?[A-Z][A-Z_]{1,20}[\d.]{0,20}$| \[clone [^\]]{1,40}\]")
_ADDRESS = re.compile(r"0x[\da-fA-F]{1,16}")
LIBRARY = re.compile(r"\.so(?:\.\d{1,9}){0,9}")
_CYTHON_OR_PYTHON = re.compile(r"\.py[cwx]?$|^<[^<]*>$|\.ipynb$")


def is_python_file(file: str) -> bool:
    return bool(_CYTHON_OR_PYTHON.search(file))


@lru_cache(maxsize=1024)
def _module_name(path: str | None) -> str | None:
    name = (path or "").removesuffix(" (deleted)").rpartition("/")[2]
    if library := LIBRARY.search(name):
        name = name[: library.end()]
    name = name.removeprefix("...").removeprefix("…").removeprefix("XXX")
    return mask_text(name[:MAX_NAME]) if name.strip("X?.") else None


@lru_cache(maxsize=16384)
def native_frame(function: str, path: str | None = None, address: str | None = None) -> Frame:
    """Equal frames are one object, which keeps thousands of ranks' stacks small."""
    function = function.strip()[:MAX_NAME]
    if function.startswith("0x"):
        function, address = "", function
    module = _module_name(path) or (DRIVER if function.startswith("libcuda_") else None)
    return Frame(_function_name(function), module, address=_number(address))


@lru_cache(maxsize=16384)
def _function_name(function: str) -> str | None:
    return None if _UNNAMED.fullmatch(function) else mask_text(_DECORATION.sub("", function))


@lru_cache(maxsize=16384)
def python_frame(function: str, file: str, line: str | int | None) -> PythonFrame:
    function, file = mask_text(function[:MAX_NAME]), mask_text(file[:MAX_NAME])
    return PythonFrame(function, file, int(line) if line else None)


def _number(address: str | None) -> int | None:
    return int(address, 16) if address and _ADDRESS.fullmatch(address) else None
