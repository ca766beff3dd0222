"""Loads our own C library, built from native/capture."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from importlib.machinery import PathFinder

from hangdog.errors import HangdogError

TYPE_CHECKING = False  # `typing` takes too long to import
if TYPE_CHECKING:
    from typing import Any


def package_folder(name: str) -> str:
    """Where a package is installed, without the cost of importing it."""
    spec = PathFinder.find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise HangdogError(f"{name} is not installed", "Install hangdog again, with pip.")
    return next(iter(spec.submodule_search_locations))


def declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


LIBRARY = ctypes.CDLL(f"{package_folder('hangdog_native')}/libcapture.so")
