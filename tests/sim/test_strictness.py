"""Mistakes that a real driver would refuse must not pass on the stand-ins."""

import ctypes
import os
import signal
import subprocess
import sys

import pytest

from tests.sim.support import KERNELS, machine


def test_nothing_works_before_init_or_without_a_context(gpu):
    assert gpu.error(gpu.cu.cuDeviceGetCount()) == "NOT_INITIALIZED"
    (device,) = gpu.start()
    silu = gpu.kernel("silu")
    gpu.ok(gpu.cu.cuCtxSetCurrent(0))
    assert gpu.error(gpu.cu.cuMemAlloc(8)) == "INVALID_CONTEXT"
    assert gpu.error(device.silu(silu)) == "INVALID_CONTEXT"
    with pytest.raises(gpu.cublas.cuBLASError, match="NOT_INITIALIZED"):
        gpu.cublas.create()


def test_a_forked_child_cannot_use_the_driver(gpu):
    gpu.start()
    if not (child := os.fork()):
        os._exit(gpu.cu.cuInit(0)[0])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


def test_handles_of_another_context_are_refused(gpu):
    first, second = gpu.start(2)
    silu = gpu.kernel("silu")
    function = gpu.ok(gpu.cu.cuKernelGetFunction(silu))
    gpu.ok(first.silu(function))
    second.enter()
    assert gpu.error(second.silu(function)) == "INVALID_HANDLE"
    assert gpu.error(first.silu(silu)) == "INVALID_HANDLE"
    with pytest.raises(gpu.cublas.cuBLASError, match="EXECUTION_FAILED"):
        first.gemm()


def test_stale_and_made_up_handles_are_refused(gpu):
    (device,) = gpu.start()
    assert gpu.error(device.silu(gpu.cu.CUkernel(12345))) == "INVALID_HANDLE"
    assert gpu.error(gpu.cu.cuCtxSetCurrent(int(device.stream))) == "INVALID_CONTEXT"
    gpu.ok(gpu.cu.cuStreamDestroy(device.stream))
    assert gpu.error(device.synchronize()) == "INVALID_HANDLE"
    gpu.cublas.destroy(device.blas)
    with pytest.raises(gpu.cublas.cuBLASError, match="NOT_INITIALIZED"):
        device.gemm()


def test_copies_and_frees_are_checked_at_once(gpu):
    (device,) = gpu.start()
    block, data = device.upload([1, 2]), gpu.np.zeros(4, "uint16")
    assert gpu.error(gpu.cu.cuMemcpyHtoD(block, data, 6)) == "INVALID_VALUE"
    assert gpu.error(gpu.cu.cuMemFree(block + 2)) == "INVALID_VALUE"
    assert gpu.error(gpu.cu.cuMemHostGetDevicePointer(data, 0)) == "INVALID_VALUE"
    assert gpu.error(gpu.cu.cuMemAlloc(1 << 40)) == "OUT_OF_MEMORY"
    gpu.ok(gpu.cu.cuMemFree(block))
    assert gpu.error(gpu.cu.cuMemFree(block)) == "INVALID_VALUE"
    assert gpu.error(gpu.cu.cuMemcpyDtoH(data, block, 2)) == "INVALID_VALUE"


@pytest.mark.parametrize("mistake", ["overrun", "freed", "host", "other device"])
def test_a_bad_address_in_a_kernel_faults_its_context_for_good(gpu, mistake):
    device, other = gpu.start(2)
    freed, host = device.upload([0] * 8), gpu.np.zeros(8)
    gpu.ok(gpu.cu.cuMemFree(freed))
    address = {
        "overrun": device.upload([0] * 7),
        "freed": freed,
        "host": host.ctypes.data,
        "other device": other.scratch,
    }[mistake]
    gpu.ok(device.launch(gpu.kernel("silu"), gpu.POINTER(address), gpu.INT(8)))
    assert gpu.error(device.synchronize()) == "ILLEGAL_ADDRESS"
    assert gpu.error(gpu.cu.cuMemAlloc(8)) == "ILLEGAL_ADDRESS"
    gpu.ok(other.synchronize())


def test_new_memory_holds_no_numbers(gpu):
    (device,) = gpu.start()
    assert gpu.np.isnan(device.download(gpu.ok(gpu.cu.cuMemAlloc(8)), 4)).all()


def test_a_block_may_not_be_too_large(gpu):
    (device,) = gpu.start()
    parameters = (gpu.kernel("silu"), gpu.POINTER(device.scratch), gpu.INT(1))
    gpu.ok(device.launch(*parameters, block=1024))
    assert gpu.error(device.launch(*parameters, block=1025)) == "INVALID_VALUE"


@pytest.mark.parametrize(
    ("transposes", "least"), [((0, 0), (2, 4, 2)), ((1, 0), (4, 4, 2)), ((0, 1), (2, 3, 2))]
)
def test_leading_dimensions_must_cover_the_stored_rows(gpu, transposes, least):
    (device,) = gpu.start()

    def gemm(leading):
        device.gemm(transposes, (2, 3, 4), [(device.scratch, ld, 0) for ld in leading])

    gemm(least)
    for short in range(3):
        with pytest.raises(gpu.cublas.cuBLASError, match="INVALID_VALUE"):
            gemm([ld - (i == short) for i, ld in enumerate(least)])


def test_ptx_must_suit_the_driver_and_the_cpu_version(gpu):
    gpu.start()
    ptx = (KERNELS / "silu.ptx").read_text()

    def find(text, name=b"silu"):
        return gpu.error(gpu.cu.cuLibraryGetKernel(gpu.ok(gpu.load(text)), name))

    newer = ptx.replace(".version 8.2", ".version 8.3")
    assert gpu.error(gpu.load(newer)) == "UNSUPPORTED_PTX_VERSION"
    assert gpu.error(gpu.load(ptx.replace("sm_75", "sm_100"))) == "INVALID_PTX"
    assert gpu.error(gpu.load("not PTX")) == "INVALID_IMAGE"
    assert find(ptx, b"sil") == "NOT_FOUND"
    assert find(ptx.replace(".param .u32", ".param .u64")) == "NOT_SUPPORTED"


def test_entry_points_go_by_version(gpu):
    gpu.configure(HANGDOG_SIM_STRICT=0)
    find = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2

    def has(name, version):
        function = ctypes.c_void_p()
        find(name, ctypes.byref(function), version, ctypes.c_uint64(0), None)
        return bool(function)

    assert has(b"cuCtxSynchronize", 2000)
    assert has(b"cuCtxSynchronize", 12020)
    assert not has(b"cuCtxSynchronize", 13000)
    assert not has(b"cuMemAlloc", 2000)  # that one takes a 32-bit size
    with pytest.raises(RuntimeError, match="cuFuncLoad"):
        gpu.cu.cuFuncLoad(0)


RETAIN = "cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)"


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (f"cuda = ctypes.CDLL('libcuda.so.1'); {RETAIN}", None),
        (f"cuda = ctypes.PyDLL('libcuda.so.1'); {RETAIN}", "with the GIL held"),
        (
            "ctypes.CDLL('libcuda.so.1'); from cuda.bindings import driver; driver.cuFuncLoad(0)",
            "newer than CUDA 12.2",
        ),
    ],
    ids=["released", "held", "too-new"],
)
def test_strict_mode_ends_a_process_whose_binding_misbehaves(tmp_path, code, complaint):
    no_core = "import ctypes, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    command = [sys.executable, "-c", f"{no_core}; {code}"]
    result = subprocess.run(command, env=machine(tmp_path), capture_output=True, text=True)
    assert result.returncode == (-signal.SIGABRT if complaint else 0), result.stderr
    assert (complaint or "") in result.stderr


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"HANGDOG_SIM_CUDA_INIT": 803}, "SYSTEM_DRIVER_MISMATCH"),
        ({"HANGDOG_SIM_GPUS": 0}, "NO_DEVICE"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "NO_DEVICE"),
        ({"HANGDOG_SIM_STATE": "/nonexistent"}, "OPERATING_SYSTEM"),
    ],
)
def test_a_broken_driver_fails_at_init(gpu, environment, expected):
    gpu.configure(**environment)
    result = gpu.cu.cuInit(0)
    assert gpu.error(result) == expected
    assert gpu.ok(gpu.cu.cuGetErrorName(result[0])).decode() == f"CUDA_ERROR_{expected}"
    assert gpu.error(gpu.cu.cuDeviceGetCount()) == "NOT_INITIALIZED"
