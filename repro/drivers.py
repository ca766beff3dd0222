"""Chooses between NVIDIA's libraries and the stand-ins, and sets a worker's environment."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from hangdog.errors import HangdogError
from hangdog.model.titles import RANK_VARIABLES

DRIVERS = ("real", "sim", "sim-fixed")
SIMULATE_INSTEAD = "To try the harness without a GPU, pass --driver sim."

# Inherited, each of these would cure, cause or change the hang behind the scenario's back.
_CLEARED = (
    "CUDA_DISABLE_JIT",  # our kernels are PTX
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_FORCE_JIT",  # all of cuBLAS would be compiled first
    "CUDA_FORCE_PTX_JIT",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_",
    "NCCL_LAUNCH_MODE",
    "NCCL_COMM_BLOCKING",
    "NCCL_COMM_ID",
)
_DRIVER_FILES = (
    "dev/nvidiactl",
    "dev/nvidia0",
    "dev/nvhost-gpu",
    "proc/driver/nvidia",
    "sys/module/nvidia",
    "usr/lib/wsl/lib/libcuda.so.1",
)
_PCI_VENDOR = "0x10de"


def choose_driver(asked: str) -> str:
    """`auto` simulates only with no sign of NVIDIA: a broken machine must not look healthy."""
    if asked != "auto":
        return asked
    return "real" if any(signs_of_nvidia(Path("/"), os.environ)) or _has_libcuda() else "sim"


def signs_of_nvidia(root: Path, environment: Mapping[str, str]) -> Iterator[str]:
    yield from (f"/{name}" for name in _DRIVER_FILES if os.path.exists(root / name))
    bus = list(root.glob("sys/bus/pci/devices/*/vendor"))
    yield from (f"PCI device {f.parent.name}" for f in bus if f.read_text().strip() == _PCI_VENDOR)
    # Every CUDA image says "all", even on a laptop. That counts only where we cannot see the bus.
    promised = environment.get("NVIDIA_VISIBLE_DEVICES", "")
    if promised not in ("", "none", "void") and not (promised == "all" and bus):
        yield "NVIDIA_VISIBLE_DEVICES"


def _has_libcuda() -> bool:
    import ctypes

    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        # The loader names the full path of a file that it found and could not load.
        return not str(error).startswith("libcuda.so.1:")
    return True


def settle_seconds(driver: str) -> float:
    """How long a call must last to count as blocked. A real load works for a while first."""
    return 1.0 if driver == "real" else 0.15


def installed_folder(name: str) -> Path:
    """`hangdog_sim` or `hangdog_kernels`, which the build installs beside the packages."""
    spec = find_spec(name)
    if not spec or not spec.submodule_search_locations:
        raise HangdogError(
            f"{name} is not installed", "Install hangdog with pip, or `make install`."
        )
    return Path(next(iter(spec.submodule_search_locations)))


def cleared_variables() -> list[str]:
    """Those of our own that a worker does not inherit."""
    return sorted(name for name in os.environ if name.startswith(_CLEARED))


def worker_environment(gpus: int) -> dict[str, str]:
    # A launcher's rank for us, such as Slurm's, would label all of the worker's threads.
    dropped = {*cleared_variables(), *RANK_VARIABLES}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return {
        "NCCL_DEBUG": "WARN",  # else its errors come with no reason
        "NCCL_RAS_ENABLE": "0",  # it would share a real job's port, and take queries meant for that
        **kept,
        # NCCL 2.22+ would connect inside the first collective, and wait there with no kernel.
        "NCCL_RUNTIME_CONNECT": "0",
        "OPENBLAS_NUM_THREADS": "1",  # NumPy's pool would slow the start and clutter the report
        # Streams that share a hardware queue wait for each other, which would be another hang.
        **({"CUDA_DEVICE_MAX_CONNECTIONS": "32"} if gpus == 1 else {}),
    }


@contextlib.contextmanager
def simulated_machine(driver: str, gpus: int) -> Iterator[dict[str, str]]:
    """Its variables. A shell removes its folder when a pipe from us closes: after SIGKILL too."""
    state = tempfile.mkdtemp(prefix="hangdog-sim-")
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read _; command -p rm -rf -- "$0"', state],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield simulator_environment(driver, gpus, state)


def simulator_environment(driver: str, gpus: int, state: str) -> dict[str, str]:
    """One simulated machine, for the worker and for whoever asks NVML about it."""
    return {
        "HANGDOG_SIM_GPUS": str(gpus),
        "HANGDOG_SIM_FIXED": str(int(driver == "sim-fixed")),
        "HANGDOG_SIM_STATE": state,
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(gpus))),
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [str(installed_folder("hangdog_sim")), os.environ.get("LD_LIBRARY_PATH")])
        ),
    }
