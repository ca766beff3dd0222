"""The stand-in NVML, through pynvml."""

import concurrent.futures
import os
import uuid

import pytest

from tests.sim.support import machine, server
from tests.support import wait_until


def handles(gpu):
    gpu.nvml.nvmlInit()
    return [gpu.nvml.nvmlDeviceGetHandleByIndex(i) for i in range(gpu.nvml.nvmlDeviceGetCount())]


def loads(gpu):
    rates = map(gpu.nvml.nvmlDeviceGetUtilizationRates, handles(gpu))
    return [(rate.gpu, rate.memory) for rate in rates]


def pids(gpu, index):
    return [p.pid for p in gpu.nvml.nvmlDeviceGetComputeRunningProcesses(handles(gpu)[index])]


def test_it_sees_another_process_hang_and_die(gpu, tmp_path):
    with server(machine(tmp_path), "first-launch") as process:
        wait_until(lambda: loads(gpu) == [(0, 0), (0, 0), (100, 0), (0, 0)], "the hang's readings")
        assert pids(gpu, 0) == [process.pid]
        assert gpu.nvml.nvmlDeviceGetMemoryInfo(handles(gpu)[0]).used > 0
    assert pids(gpu, 0) == []
    assert loads(gpu) == [(0, 0)] * 4


def test_uuids_tie_cuda_ordinals_to_nvml_indices(gpu):
    uuids = [gpu.nvml.nvmlDeviceGetUUID(handle) for handle in handles(gpu)]
    gpu.start(CUDA_VISIBLE_DEVICES=f"3,{uuids[1][:12]},9,0")
    assert gpu.ok(gpu.cu.cuDeviceGetCount()) == 2
    seen = [f"GPU-{uuid.UUID(bytes=gpu.ok(gpu.cu.cuDeviceGetUuid(i)).bytes)}" for i in (0, 1)]
    assert seen == [uuids[3], uuids[1]]
    assert [pids(gpu, index) for index in range(4)] == [[], [], [], [os.getpid()]]


def test_every_name_says_that_it_is_simulated(gpu):
    gpu.start()
    assert "Simulated" in gpu.nvml.nvmlDeviceGetName(handles(gpu)[0])
    assert b"Simulated" in gpu.ok(gpu.cu.cuDeviceGetName(64, 0))
    assert "simulated" in gpu.nvml.nvmlSystemGetDriverVersion()


def test_xids_arrive_once_for_registered_gpus_from_then_on(gpu, tmp_path):
    nvml = gpu.nvml
    (tmp_path / "xid").write_text("0 13\n")
    first = handles(gpu)[0]
    events = nvml.nvmlEventSetCreate()
    nvml.nvmlDeviceRegisterEvents(first, nvml.nvmlEventTypeXidCriticalError, events)
    with open(tmp_path / "xid", "a") as file:
        file.write("1 48\n0 79\n")
    (device,) = gpu.start()
    gpu.ok(device.launch(gpu.kernel("silu"), gpu.POINTER(0), gpu.INT(1)))

    assert [nvml.nvmlEventSetWait(events, 30_000).eventData for _ in range(2)] == [79, 31]
    with pytest.raises(nvml.NVMLError_Timeout):
        nvml.nvmlEventSetWait(events, 0)


def test_a_lost_gpu_fails_alone(gpu, tmp_path):
    first, second, *_ = handles(gpu)
    (tmp_path / "gpu1.lost").touch()
    assert gpu.nvml.nvmlDeviceGetUtilizationRates(first).gpu == 0
    with pytest.raises(gpu.nvml.NVMLError_GpuIsLost):
        gpu.nvml.nvmlDeviceGetUtilizationRates(second)


def test_calls_block_while_told_to(gpu, tmp_path):
    (device,) = gpu.start()
    (tmp_path / "nvml.hang").touch()
    call = gpu.Call(device, loads, gpu)
    assert not concurrent.futures.wait([call], timeout=0.1).done
    (tmp_path / "nvml.hang").unlink()
    assert len(call.result()) == 4


def test_init_fails_with_the_chosen_code(gpu):
    gpu.configure(HANGDOG_SIM_NVML_INIT=18)
    with pytest.raises(gpu.nvml.NVMLError_LibRmVersionMismatch):
        gpu.nvml.nvmlInit()
