"""The lock and lazy loading: which calls wait behind a running kernel, and who waits for them."""

import os

import pytest

WRITERS = ["first launch", "preload", "first GEMM", "alloc", "free", "host alloc", "handle"]
READERS = ["warm launch", "warm GEMM"]


def prepare(gpu, device, name):
    """The call of that name, with everything that it needs made beforehand."""
    silu = gpu.kernel("silu")
    block = device.enter().upload([0])
    call = {
        "launch": lambda: gpu.ok(device.silu(silu)),
        "preload": lambda: gpu.ok(gpu.cu.cuKernelGetFunction(silu)),
        "GEMM": device.gemm,
        "alloc": lambda: gpu.ok(gpu.cu.cuMemAlloc(8)),
        "free": lambda: gpu.ok(gpu.cu.cuMemFree(block)),
        "host alloc": lambda: gpu.pinned_words(1),
        "handle": gpu.cublas.create,
    }[name.removeprefix("first ").removeprefix("warm ")]
    if name.startswith("warm"):
        call()
    return call


def fate_behind_kernel(gpu, device, call):
    with device.spinning():
        running = gpu.Call(device, call)
        fate = running.fate()
    running.result()
    return fate


@pytest.mark.parametrize("name", WRITERS + READERS)
def test_writers_wait_for_a_running_kernel_and_readers_do_not(gpu, name):
    (device,) = gpu.start()
    fate = fate_behind_kernel(gpu, device, prepare(gpu, device, name))
    assert fate == ("polls" if name in WRITERS else "returns")


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_waits_on_the_fixed_driver(gpu, name):
    (device,) = gpu.start(HANGDOG_SIM_FIXED=1)
    assert fate_behind_kernel(gpu, device, prepare(gpu, device, name)) == "returns"


@pytest.mark.parametrize("name", WRITERS + READERS)
def test_a_waiting_writer_blocks_other_devices(gpu, name):
    busy, idle = gpu.start(2)
    call = prepare(gpu, idle, name)
    with busy.enter().spinning():
        holder = gpu.Call(busy, busy.gemm)
        assert holder.fate() == "polls"
        waiter = gpu.Call(idle, call)
        assert waiter.fate() == "queues"
    holder.result()
    waiter.result()


def test_a_writer_waits_only_for_its_own_device(gpu):
    busy, idle = gpu.start(2)
    with busy.spinning():
        assert gpu.Call(idle, idle.gemm).fate() == "returns"


def test_a_synchronising_thread_polls_without_the_lock(gpu):
    busy, idle = gpu.start(2)
    with busy.spinning():
        assert gpu.Call(busy, busy.synchronize).fate() == "polls"
        assert gpu.Call(idle, idle.gemm).fate() == "returns"


@pytest.mark.parametrize(("name", "fate"), [("first launch", "returns"), ("first GEMM", "polls")])
def test_eager_loading_covers_our_kernels_but_not_those_of_cublas(gpu, name, fate):
    (device,) = gpu.start(CUDA_MODULE_LOADING="EAGER")
    assert gpu.ok(gpu.cu.cuModuleGetLoadingMode()).name == "CU_MODULE_EAGER_LOADING"
    assert fate_behind_kernel(gpu, device, prepare(gpu, device, name)) == fate


def test_a_kernel_is_loaded_for_one_context_at_a_time(gpu):
    warm, cold = gpu.start(2)
    silu = gpu.kernel("silu")
    gpu.ok(gpu.cu.cuKernelGetFunction(silu))
    assert fate_behind_kernel(gpu, warm, lambda: gpu.ok(warm.silu(silu))) == "returns"
    assert fate_behind_kernel(gpu, cold.enter(), lambda: gpu.ok(cold.silu(silu))) == "polls"


def test_a_warm_up_covers_only_the_gemm_layouts_that_it_ran(gpu):
    (device,) = gpu.start()
    device.gemm(transposes=(0, 0))
    assert fate_behind_kernel(gpu, device, lambda: device.gemm(transposes=(1, 0))) == "polls"


def test_a_blocking_launch_returns_only_when_its_kernel_ends(gpu):
    (device,) = gpu.start(CUDA_LAUNCH_BLOCKING=1)
    flags, scratch = gpu.pinned_words(5), device.scratch
    arguments = (gpu.kernel("allreduce"), scratch, scratch, flags, 1, 0, 2)
    launch = gpu.Call(device, device.own_allreduce, *arguments)
    assert launch.fate() == "polls"
    flags[0] = 1
    launch.result()
    assert not device.is_busy()


def test_the_fixed_driver_keeps_freed_memory_for_work_already_queued(gpu):
    (device,) = gpu.start(HANGDOG_SIM_FIXED=1)
    bias = device.upload([3])
    with device.spinning():
        parameters = (gpu.POINTER(device.scratch), gpu.POINTER(bias), gpu.INT(1), gpu.INT(1))
        gpu.ok(device.launch(gpu.kernel("add_bias"), *parameters))
        gpu.ok(gpu.cu.cuMemFree(bias))
    assert device.download(device.scratch, 1) == [3]


def test_the_default_stream_waits_for_blocking_streams_only(gpu):
    (device,) = gpu.start()
    word = gpu.np.zeros(1, "uint16")

    def copy():
        gpu.ok(gpu.cu.cuMemcpyDtoH(word, device.scratch, 2))

    assert fate_behind_kernel(gpu, device, copy) == "returns"
    device.stream = gpu.ok(gpu.cu.cuStreamCreate(0))
    assert fate_behind_kernel(gpu, device, copy) == "polls"


def test_stream_threads_do_not_take_the_name_of_a_rank(gpu):
    with open("/proc/thread-self/comm", "w") as file:
        file.write("rank-0")
    gpu.start(2)
    names = []
    for tid in os.listdir("/proc/self/task"):
        with open(f"/proc/self/task/{tid}/comm") as file:
            names.append(file.read().strip())
    assert sorted(names) == ["cuda-sim-stream", "cuda-sim-stream", "rank-0"]
