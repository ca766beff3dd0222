"""Over the simulator's stand-in libraries."""

import shutil
import sys

import pytest

from hangdog.doctor import nvidia
from tests.sim.support import LIBRARIES, job, machine, server
from tests.support import build, running


def vendor_library(folder, name, banner):
    return shutil.copy(
        build("doctor/banner.c", "-shared", "-fPIC", f'-DBANNER="{banner}"'), folder / name
    )


@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ({}, "warn", "can use 4 GPUs, and loading is lazy"),
        ({"CUDA_VISIBLE_DEVICES": "2"}, "pass", "can use 1 GPU"),
        ({"CUDA_VISIBLE_DEVICES": "0,-1,2"}, "pass", "can use 1 GPU"),
        ({"NCCL_LAUNCH_MODE": "GROUP"}, "pass", "guards against it"),
        ({"CUDA_MODULE_LOADING": "EAGER"}, "pass", "loading is eager"),
        ({"CUDA_LAUNCH_BLOCKING": "1", "CUDA_MODULE_LOADING": "EAGER"}, "warn", "LAUNCH_BLOCKING"),
    ],
)
def test_a_machines_exposure(doctor, tmp_path, variables, status, words):
    named = doctor(environment=machine(tmp_path, **variables))["named"]
    assert "CUDA 12.2; GPUs 0-3" in named["nvidia-driver"]["summary"]
    assert named["first-launch-hang"]["status"] == status
    assert words in named["first-launch-hang"]["summary"]


def test_a_thread_for_each_gpu_is_exposed_and_a_process_for_each_is_not(doctor, tmp_path):
    environment = machine(tmp_path)
    with server(environment, "first-launch") as process:
        check = doctor(process.pid, environment=environment)["named"]["first-launch-hang"]
    assert (check["status"], check["pids"]) == ("warn", [process.pid])
    assert "uses 4 GPUs" in check["summary"] and "NCCL_LAUNCH_MODE=GROUP" in check["advice"][0]
    with job(environment, "skip") as launcher:
        checks = doctor(launcher.pid, environment=environment)["checks"]
    exposures = [check for check in checks if check["name"] == "first-launch-hang"]
    assert {check["status"] for check in exposures} == {"pass"}
    assert launcher.pids in [check["pids"] for check in exposures]


def test_a_variable_that_the_process_set_itself_counts(doctor, tmp_path):
    program = f"""if True:
        import ctypes, os, sys
        os.environ["NCCL_LAUNCH_MODE"] = "GROUP"
        ctypes.CDLL("{LIBRARIES}/libcuda.so.1")
        print("ready", flush=True)
        sys.stdin.read()"""
    with running(sys.executable, "-c", program, env=machine(tmp_path)) as process:
        check = doctor(process.pid, environment=machine(tmp_path))["named"]["first-launch-hang"]
    assert "NCCL_LAUNCH_MODE=GROUP guards" in check["summary"]


def test_a_broken_driver_and_a_lost_gpu_fail(doctor, tmp_path):
    broken = doctor(environment=machine(tmp_path, HANGDOG_SIM_NVML_INIT=18))["named"]
    assert broken["nvidia-driver"]["status"] == "fail"
    assert "version mismatch" in broken["nvidia-driver"]["summary"]
    (tmp_path / "gpu3.lost").touch()
    (finding,) = doctor(environment=machine(tmp_path))["findings"]
    assert finding["cause"] == "gpu-fault" and "GPU 3" in finding["summary"]


def test_a_gpu_on_the_bus_that_no_driver_shows(doctor, tmp_path, monkeypatch):
    slot = tmp_path / "0000:9b:00.0"
    slot.mkdir()
    (slot / "vendor").write_text("0x10de\n")
    (slot / "class").write_text("0x030200\n")
    monkeypatch.setattr(nvidia, "PCI_DEVICES", str(tmp_path))
    named = doctor(environment=machine(tmp_path, gpus=0))["named"]
    assert named["nvidia-driver"]["status"] == "warn"


def test_versions_of_the_libraries_that_a_process_has_loaded(doctor, tmp_path):
    old = vendor_library(tmp_path, "libnccl.so.2.18.5", "NCCL version 2.18.5+cuda12.2")
    new = vendor_library(tmp_path, "libnccl.so.2", "NCCL version 2.28.9+cuda13.0")
    fits = vendor_library(tmp_path, "libcudart.so.12", "12")
    too_new = vendor_library(tmp_path, "libcudart.so.13", "13")
    for libraries, nccl, runtime in (
        ([old, fits], "pass", "pass"),
        ([old, new, too_new], "warn", "fail"),
    ):
        with running(build("doctor/loader.c", "-ldl"), *libraries) as process:
            named = doctor(process.pid, environment=machine(tmp_path))["named"]
        assert (named["nccl"]["status"], named["cuda-runtime"]["status"]) == (nccl, runtime)
        assert "NCCL 2.18.5+cuda12.2" in named["nccl"]["summary"]
