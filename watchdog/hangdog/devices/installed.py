"""Finds the vendors' tools and libraries without loading or running anything."""

import os
from collections.abc import Iterable, Mapping

# Where the Ascend driver's installer puts tools that are often not on PATH.
_ASCEND_FOLDERS = ("/usr/local/sbin", "/usr/local/Ascend/driver/tools")
_WSL_GPU = "/dev/dxg"
NVIDIA_CONTROL = "/dev/nvidiactl"


def find_tool(name: str, environment: Mapping[str, str]) -> str | None:
    return _find(name, [*os.get_exec_path(environment), *_ASCEND_FOLDERS], os.X_OK)


def has_nvml(environment: Mapping[str, str]) -> bool:
    """Whether it is worth starting a process to ask NVML."""
    folders = environment.get("LD_LIBRARY_PATH", "").split(":")
    return (
        os.path.exists(NVIDIA_CONTROL)
        or os.path.exists(_WSL_GPU)
        or _find("libnvidia-ml.so.1", folders, os.R_OK) is not None
    )


def _find(name: str, folders: Iterable[str], access: int) -> str | None:
    # Not shutil.which: importing shutil costs more than all the rest of a machine without devices.
    paths = (os.path.join(folder, name) for folder in folders if folder)
    return next((p for p in paths if os.access(p, access) and os.path.isfile(p)), None)
