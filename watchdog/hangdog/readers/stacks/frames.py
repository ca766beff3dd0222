"""Makes the same Frame of each tool's way to write one."""

import re
from functools import lru_cache

from hangdog.model.threads import Frame, PythonFrame
from hangdog.secrets import mask_text

MAX_NAME = 2000

# What tools and people write for a function with no name.
_UNNAMED = re.compile(
    r"\?+|\.\.\.|…|X{3,}|0x[\da-f]+|libcuda_[\da-f]{8,}|_*lldb_unnamed_symbol.*|<unknown>|"
)
_DECORATION = re.compile(r"@@?[A-Z][A-Z_]{1,20}[\d.]{0,20}$| \[clone [^\]]{1,40}\]")
LIBRARY = re.compile(r"\.so(?:\.\d{1,9}){0,9}")
_CYTHON_OR_PYTHON = re.compile(r"\.py[cwx]?$|^<[^<]*>$|\.ipynb$")


def is_python_file(file: str) -> bool:
    return bool(_CYTHON_OR_PYTHON.search(file))


def module_name(path: str | None) -> str | None:
    name = (path or "").removesuffix(" (deleted)").rpartition("/")[2]
    if library := LIBRARY.search(name):
        name = name[: library.end()]
    name = name.removeprefix("...").removeprefix("…").removeprefix("XXX")
    return mask_text(name[:MAX_NAME]) if name.strip("X?.") else None


@lru_cache(maxsize=16384)
def native_frame(function: str, path: str | None = None, address: str | None = None) -> Frame:
    """Equal frames are one object, which keeps thousands of ranks' stacks small."""
    name = _DECORATION.sub("", function.strip()[:MAX_NAME])
    module = module_name(path)
    if not _UNNAMED.fullmatch(name):
        return Frame(mask_text(name), module, address=_number(address))
    if name.startswith("libcuda_"):
        module = module or "libcuda.so.1"
    return Frame(None, module, address=_number(name if name.startswith("0x") else address))


@lru_cache(maxsize=16384)
def python_frame(function: str, file: str, line: str | int | None) -> PythonFrame:
    function, file = mask_text(function[:MAX_NAME]), mask_text(file[:MAX_NAME])
    return PythonFrame(function, file, int(line) if line else None)


def _number(address: str | None) -> int | None:
    return int(address, 16) if address and re.fullmatch(r"0x[\da-fA-F]{1,16}", address) else None
