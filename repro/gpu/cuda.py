"""The driver API: devices, streams, memory and lazily loaded kernels."""

import ctypes
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver
from numpy.typing import NDArray

from repro.drivers import installed_folder

_THREADS = 256  # in a block


class CudaError(Exception):
    pass


def call(function: Any, *arguments: object) -> Any:
    """The bindings raise nothing: each call returns its status, then its result if it has one."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(f"{function.__name__} gave {status.name}")
    return results[0] if results else None


def initialise() -> None:
    call(driver.cuInit, 0)


def version() -> int:
    """12020 for CUDA 12.2."""
    return int(call(driver.cuDriverGetVersion))


def device_count() -> int:
    return int(call(driver.cuDeviceGetCount))


def device_name(gpu: int) -> str:
    name: bytes = call(driver.cuDeviceGetName, 256, call(driver.cuDeviceGet, gpu))
    return name.partition(b"\0")[0].decode()


def loading_mode() -> str:
    lazy = driver.CUmoduleLoadingMode.CU_MODULE_LAZY_LOADING
    return "lazy" if call(driver.cuModuleGetLoadingMode) == lazy else "eager"


def allocate(size: int) -> int:
    return int(call(driver.cuMemAlloc, size))


def free(address: int) -> None:
    call(driver.cuMemFree, address)


def allocate_pinned(size: int) -> int:
    """Host memory that kernels can reach too."""
    flags = driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP
    return int(call(driver.cuMemHostAlloc, size, flags))


def device_address(pinned: int) -> int:
    return int(call(driver.cuMemHostGetDevicePointer, pinned, 0))


class Stream:
    """A non-blocking stream in a GPU's primary context, which cuBLAS and NCCL use too."""

    def __init__(self, gpu: int) -> None:
        self._context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, gpu))
        self.make_current()
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        self.handle = int(call(driver.cuStreamCreate, int(flags)))

    def make_current(self) -> None:
        call(driver.cuCtxSetCurrent, self._context)

    def synchronise(self) -> None:
        call(driver.cuStreamSynchronize, self.handle)

    def busy(self) -> bool:
        (status,) = driver.cuStreamQuery(self.handle)
        return bool(status == driver.CUresult.CUDA_ERROR_NOT_READY)

    def upload(self, address: int, array: NDArray[Any]) -> None:
        call(driver.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, self.handle)
        self.synchronise()

    def download(self, array: NDArray[Any], address: int) -> None:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, self.handle)
        self.synchronise()


class Library:
    """A file of native/kernels. Under lazy loading this puts nothing into any context."""

    def __init__(self, name: str) -> None:
        self._ptx = (installed_folder("hangdog_kernels") / f"{name}.ptx").read_bytes() + b"\0"
        self.handle = call(driver.cuLibraryLoadData, self._ptx, [], [], 0, [], [], 0)


class Kernel:
    """Its first launch in a context loads it there. So would any question about it."""

    def __init__(self, name: str, types: Sequence[type], library: Library | None = None) -> None:
        self._library = library or Library(name)
        self._types = tuple(types)
        self._handle = call(driver.cuLibraryGetKernel, self._library.handle, name.encode())

    def preload(self) -> None:
        call(driver.cuKernelGetFunction, self._handle)

    def launch(self, stream: Stream, items: int, *values: int) -> None:
        """With a thread for each item, and at least one block."""
        grid = (max(1, -(-items // _THREADS)), 1, 1, _THREADS, 1, 1)
        parameters = (values, self._types)
        call(driver.cuLaunchKernel, int(self._handle), *grid, 0, stream.handle, parameters, 0)


POINTER, INT = ctypes.c_void_p, ctypes.c_int
