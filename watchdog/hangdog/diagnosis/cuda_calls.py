"""Sorts the CUDA calls that can block by what they are there to do."""

from collections.abc import Mapping
from typing import Literal

from hangdog.diagnosis.frames import api_calls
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


def kind_of_call(thread: Thread) -> Call | None:
    """Making a handle also loads and launches, so it decides; otherwise the innermost call does."""
    calls = api_calls(thread)
    if any("Create" in call for call in calls):
        return "resource"
    for call in calls:
        for kind, parts in KINDS.items():
            if any(part in call for part in parts):
                return kind
    return None


def blocks_launches(environment: Mapping[str, str]) -> bool:
    return environment.get("CUDA_LAUNCH_BLOCKING", "0").strip() not in ("", "0")
