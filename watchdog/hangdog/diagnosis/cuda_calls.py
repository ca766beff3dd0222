"""Sorts the CUDA calls that can block by what they are there to do."""

import re
from collections.abc import Mapping
from typing import Literal

from hangdog.diagnosis.frames import api_calls, own_frame
from hangdog.model.labels import short_name
from hangdog.model.threads import Thread

Call = Literal["launch", "load", "resource", "wait"]

# Parts of an entry point's name. The first row that matches decides.
KINDS: dict[Call, tuple[str, ...]] = {
    "resource": (
        *("Free", "Alloc", "Malloc", "HostRegister", "HostUnregister", "Create", "Destroy"),
        *("Unload", "SetLimit", "Graph"),
    ),
    "wait": ("Synchronize", "Memcpy", "Query"),
    "load": ("Module", "Library", "KernelGet", "Func", "Occupancy", "Heuristic"),
    "launch": (
        *("Launch", "Gemm", "gemm", "gemv", "Matmul", "Convolution", "Execute"),
        *("AllReduce", "AllGather", "ReduceScatter", "Broadcast", "GroupEnd"),
    ),
}

# Words in the name of a function that wraps such a call.
WRAPPERS: dict[str, Call] = {
    **dict.fromkeys(("free", "alloc", "malloc", "allocate"), "resource"),
    **dict.fromkeys(("sync", "synchronize", "synchronise"), "wait"),
    "launch": "launch",
}
_PYTHON_WRAPPERS = 2  # the innermost function often only checks a status


def kind_of_call(thread: Thread) -> Call | None:
    """Making a handle also loads and launches, so it decides; otherwise the innermost call does."""
    calls = api_calls(thread)
    if any("Create" in call for call in calls):
        return "resource"
    for call in calls:
        for kind, parts in KINDS.items():
            if any(part in call for part in parts):
                return kind
    return None if calls else _kind_of_wrapper(thread)


def _kind_of_wrapper(thread: Thread) -> Call | None:
    """Driver 535 leaves no named frame of its own, so a driver API call shows only its caller."""
    native = own_frame(thread)
    python = (frame.function for frame in thread.python_frames[:_PYTHON_WRAPPERS])
    names = " ".join(map(short_name, filter(None, [native.function if native else None, *python])))
    words = (word.lower() for word in re.findall("[A-Z]?[a-z]+", names))
    return next((WRAPPERS[word] for word in words if word in WRAPPERS), None)


def blocks_launches(environment: Mapping[str, str]) -> bool:
    return environment.get("CUDA_LAUNCH_BLOCKING", "0").strip() not in ("", "0")
