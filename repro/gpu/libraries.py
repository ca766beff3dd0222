"""Loads NVIDIA's libraries or the stand-ins, never a mixture, and says what is missing."""

import contextlib
import ctypes
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from hangdog.errors import HangdogError
from repro.drivers import SIMULATE_INSTEAD, installed_folder

_OLDEST_CUDA = 12000  # cuLibraryLoadData
_STUB = 34  # CUDA_ERROR_STUB_LIBRARY
_INSTALL = "In hangdog's folder: pip install '.[cu12]', or '.[cu13]' if nvidia-smi shows CUDA 13."
_REPAIR = (
    "Check that nvidia-smi works here, and CUDA_VISIBLE_DEVICES; a container needs its GPUs passed "
    "in (docker run --gpus all). `hangdog doctor` says more."
)


def load(driver: str, gpus: int) -> None:
    """Load all that a run on so many GPUs needs, without initialising CUDA: a fork may follow."""
    for package in ("cuda", "nvmath", "cupy_backends", "numpy"):
        if not find_spec(package):
            raise HangdogError(f"the Python package {package} is not installed", _INSTALL)
    if driver == "real":
        _load_real(gpus)
    else:
        _load_stand_ins()


def start(driver: str, gpus: int) -> None:
    """Initialise CUDA, and refuse a machine that cannot do the run."""
    from repro.gpu import blas, cuda

    _check_origin(driver)
    try:
        cuda.initialise()
    except cuda.CudaError as error:
        raise _unusable(f"the NVIDIA driver does not work: {error}", _REPAIR) from None
    supported, found = cuda.version(), cuda.device_count()
    if found < gpus:
        raise HangdogError(
            f"{gpus} GPUs are needed and CUDA shows {found}",
            f"Ask for fewer, or run the ranks on one GPU: --gpus 1 --ranks {max(gpus, 2)}.",
        )
    if driver == "real" and blas.version()[0] > (major := supported // 1000):
        raise HangdogError(
            f"cuBLAS {blas.version()[0]} is too new for this driver, which supports CUDA {major}",
            f"Install hangdog with the extras cu{major} and libs-cu{major}, in a new environment.",
        )
    if driver == "real" and cuda.device_name(0).startswith("Simulated"):
        raise _unusable(f"{mapped('libcuda')[0]} is a copy of our stand-in", "Remove it.")


def mapped(stem: str) -> list[Path]:
    """The files of a library, such as "libcuda", that this process has loaded."""
    lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    return sorted({Path(line.split(None, 5)[5]) for line in lines if f"/{stem}.so" in line})


def _load_stand_ins() -> None:
    import cuda.bindings

    major = cuda.bindings.__version__.partition(".")[0]
    # By absolute path and before any binding, which would prefer an installed wheel's library.
    for name in ("cuda.so.1", f"cublasLt.so.{major}", f"cublas.so.{major}", "nccl.so.2"):
        ctypes.CDLL(str(installed_folder("hangdog_sim") / f"lib{name}"))
    _bind_nccl()


def _load_real(gpus: int) -> None:
    try:
        libcuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise _unusable(f"cannot load the NVIDIA driver: {error}", _REPAIR) from None
    supported = ctypes.c_int()
    # Before any binding, which cannot even find the entry points of such a driver.
    if status := libcuda.cuDriverGetVersion(ctypes.byref(supported)):
        cause = "is the toolkit's stub, not a driver" if status == _STUB else f"gave error {status}"
        raise _unusable(f"{mapped('libcuda')[0]} {cause}", _REPAIR)
    if supported.value < _OLDEST_CUDA:
        raise _unusable("this driver is older than CUDA 12.0", "Use driver 525 or newer.")
    major = supported.value // 1000
    _load_toolkit_library("cuBLAS", f"libcublas.so.{major}", major)
    try:
        _load_toolkit_library("NCCL", "libnccl.so.2", major)
        _bind_nccl()
    except HangdogError:
        if gpus > 1:
            raise


def _bind_nccl() -> None:
    try:
        import_module("repro.gpu.nccl")
    except ImportError as error:
        remedy = "Put NCCL 2.18 or newer on LD_LIBRARY_PATH."
        raise HangdogError(f"CuPy cannot use this NCCL: {error}", remedy) from None


def _load_toolkit_library(title: str, soname: str, major: int) -> None:
    """The machine's own comes first. Left alone, the bindings take a wheel's, or the newest."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    with contextlib.suppress(OSError):
        ctypes.CDLL(soname)
    try:
        load_nvidia_dynamic_lib(title.lower())
    except (RuntimeError, OSError) as error:
        missing = isinstance(error, DynamicLibNotFoundError)  # its text lists every place, twice
        raise HangdogError(
            f"cannot find {title} ({soname})" if missing else f"cannot load {title}: {error}",
            f"Put your {title} on LD_LIBRARY_PATH, or add the extra libs-cu{major}.",
        ) from None


def _check_origin(driver: str) -> None:
    stand_ins = installed_folder("hangdog_sim").resolve()
    for stem in ("libcuda", "libcublasLt", "libcublas", "libnccl"):
        for path in mapped(stem):
            if (path.parent == stand_ins) == (driver == "real"):
                raise HangdogError(
                    f"{path} was loaded, which does not belong to --driver {driver}",
                    "Take it out of LD_LIBRARY_PATH and LD_PRELOAD.",
                )


def _unusable(cause: str, remedy: str) -> HangdogError:
    return HangdogError(cause, f"{remedy}\n{SIMULATE_INSTEAD}")
