"""The real Python bindings over the stand-ins. Import it only in a process made for that."""

import contextlib
import ctypes
import importlib
import importlib.metadata
import os
import threading
import time
from concurrent.futures import Future

import numpy as np

from tests.sim.support import KERNELS, LIBRARIES
from tests.support import wait_until

MAJOR = importlib.metadata.version("cuda-bindings").partition(".")[0]
for _name in ("libcuda.so.1", f"libcublas.so.{MAJOR}", "libnccl.so.2", "libnvidia-ml.so.1"):
    ctypes.CDLL(str(LIBRARIES / _name), ctypes.RTLD_GLOBAL)
cu = importlib.import_module("cuda.bindings.driver")
cublas = importlib.import_module("nvmath.bindings.cublas")
nccl = importlib.import_module("cupy.cuda.nccl")
nvml = importlib.import_module("pynvml")

BF16, COMPUTE_32F, DEFAULT_ALGORITHM = 14, 68, -1
NCCL_BF16 = 9
POINTER, INT = ctypes.c_uint64, ctypes.c_int
POLLING_CPU_SECONDS = 0.03


def ok(result):
    """The value of a driver call that must succeed."""
    assert result[0] == 0, result[0]
    return result[1] if len(result) > 1 else None


def error(result):
    return result[0].name.removeprefix("CUDA_ERROR_")


def configure(**environment):
    os.environ.update({name: str(value) for name, value in environment.items()})


def start(count=1, **environment):
    """Start the driver, and return that many devices. The first one is current."""
    configure(**environment)
    ok(cu.cuInit(0))
    return [Device(index) for index in reversed(range(count))][::-1]


def to_bf16(values):
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)


def from_bf16(values):
    return (values.astype(np.uint32) << 16).view(np.float32)


def rounded(values):
    return from_bf16(to_bf16(values))


def random_values(*shape):
    return rounded(np.random.default_rng(shape).standard_normal(shape))


def load(ptx):
    return cu.cuLibraryLoadData(ptx.encode() + b"\0", None, None, 0, None, None, 0)


def kernel(name):
    """A kernel from a new library, so not loaded yet."""
    library = ok(load((KERNELS / f"{name}.ptx").read_text()))
    return ok(cu.cuLibraryGetKernel(library, name.encode()))


def pinned_words(count):
    address = ok(cu.cuMemHostAlloc(4 * count, cu.CU_MEMHOSTALLOC_DEVICEMAP))
    words = np.ctypeslib.as_array((ctypes.c_uint32 * count).from_address(address))
    words[:] = 0
    return words


class Device:
    """A context, with a stream and a cuBLAS handle of its own."""

    def __init__(self, index):
        self.context = ok(cu.cuDevicePrimaryCtxRetain(index))
        self.enter()
        self.stream = ok(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.blas = cublas.create()
        cublas.set_stream(self.blas, int(self.stream))
        self.scratch = self.upload(np.zeros(64))

    def enter(self):
        ok(cu.cuCtxSetCurrent(self.context))
        return self

    def upload(self, values):
        data = to_bf16(values)
        address = ok(cu.cuMemAlloc(data.nbytes))
        ok(cu.cuMemcpyHtoDAsync(address, data, data.nbytes, self.stream))
        return int(address)

    def download(self, address, *shape):
        data = np.empty(shape, np.uint16)
        ok(cu.cuMemcpyDtoHAsync(data, address, data.nbytes, self.stream))
        return from_bf16(data)

    def launch(self, function, *parameters, block=32):
        pointers = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
        geometry = (1, 1, 1, block, 1, 1)
        return cu.cuLaunchKernel(function, *geometry, 0, self.stream, ctypes.addressof(pointers), 0)

    def silu(self, function):
        return self.launch(function, POINTER(self.scratch), INT(1))

    def gemm(self, transposes=(0, 0), sizes=(2, 2, 2), operands=None, scales=(1, 0), batches=1):
        """`operands` holds the address, leading dimension and stride of A, B and C."""
        a, b, c = (
            (x, BF16, ld, stride) for x, ld, stride in operands or [(self.scratch, 2, 0)] * 3
        )
        alpha, beta = (ctypes.c_float(scale) for scale in scales)
        before = (self.blas, *transposes, *sizes, ctypes.addressof(alpha))
        after = (COMPUTE_32F, DEFAULT_ALGORITHM)
        if batches == 1:
            cublas.gemm_ex(*before, *a[:3], *b[:3], ctypes.addressof(beta), *c[:3], *after)
        else:
            cublas.gemm_strided_batched_ex(
                *before, *a, *b, ctypes.addressof(beta), *c, batches, *after
            )

    def allreduce(self, address=None, count=1):
        address = address or self.scratch
        self.comm.allReduce(address, address, count, NCCL_BF16, nccl.NCCL_SUM, int(self.stream))

    def own_allreduce(self, function, data, staging, flags, count, rank, ranks, limit_ns=60e9):
        addresses = map(POINTER, (data, staging, flags.ctypes.data))
        numbers = map(INT, (count, rank, ranks, 1))
        ok(self.launch(function, *addresses, *numbers, ctypes.c_uint64(int(limit_ns))))

    @contextlib.contextmanager
    def spinning(self):
        """Keep the GPU busy with a kernel that waits for a peer, until the block ends."""
        flags = pinned_words(5)
        self.own_allreduce(kernel("allreduce"), self.scratch, self.scratch, flags, 1, 0, 2)
        yield
        flags[0] = 1

    def is_busy(self):
        return error(cu.cuStreamQuery(self.stream)) == "NOT_READY"

    def synchronize(self):
        return cu.cuStreamSynchronize(self.stream)


class Call(Future):
    """A call on a thread of its own, with a device current."""

    def __init__(self, device, function, *arguments):
        super().__init__()
        self._thread = threading.Thread(target=self._run, args=(device, function, arguments))
        self._thread.start()

    def _run(self, device, function, arguments):
        try:
            device.enter()
            self.set_result(function(*arguments))
        except BaseException as problem:
            self.set_exception(problem)
        threading.Event().wait()  # so that the thread can still be looked at

    def _waits_for_lock(self):
        # glibc waits for a read-write lock with FUTEX_WAIT_BITSET and the value 3.
        with open(f"/proc/self/task/{self._thread.native_id}/syscall") as file:
            return file.read().split()[2:4] == ["0x189", "0x3"]

    def fate(self):
        """Whether it `returns`, `polls` for a GPU, or `queues` for the driver's lock."""
        clock = time.pthread_getcpuclockid(self._thread.ident)

        def look():
            if self.done():
                self.result()
                return "returns"
            if time.clock_gettime(clock) > POLLING_CPU_SECONDS:
                return "polls"
            return self._waits_for_lock() and "queues"

        return wait_until(look, "the call to return or block")


def connect(devices):
    """Give each device a communicator, from a thread each."""
    unique = nccl.get_unique_id()
    calls = [
        Call(device, nccl.NcclCommunicator, len(devices), unique, rank)
        for rank, device in enumerate(devices)
    ]
    for device, call in zip(devices, calls, strict=True):
        device.comm = call.result()
    return devices
