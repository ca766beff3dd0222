import shutil

import pytest

from repro.drivers import installed_folder, signs_of_nvidia
from tests.repro.support import fault, tp_hang
from tests.support import build

INTEL = {"sys/bus/pci/devices/0000:00:00.0/vendor": "0x8086\n"}
NVIDIA = {"sys/bus/pci/devices/0000:17:00.0/vendor": "0x10de\n"}


@pytest.mark.parametrize(
    ("files", "promised", "real"),
    [
        pytest.param(INTEL, None, False, id="a laptop"),
        pytest.param({}, None, False, id="a sandbox with no bus"),
        pytest.param(INTEL, "all", False, id="a CUDA image on a laptop"),
        pytest.param({}, "void", False, id="a container that asked for none"),
        pytest.param(INTEL | NVIDIA, None, True, id="a GPU with no driver, or not passed in"),
        pytest.param(INTEL | {"dev/nvidiactl": ""}, None, True, id="a device file"),
        pytest.param({"proc/driver/nvidia/version": ""}, None, True, id="a kernel module"),
        pytest.param({"usr/lib/wsl/lib/libcuda.so.1": ""}, None, True, id="WSL"),
        pytest.param({}, "all", True, id="a sandbox that was promised GPUs"),
        pytest.param(INTEL, "GPU-5f2a", True, id="a container that was promised one"),
    ],
)
def test_auto_simulates_only_with_no_sign_of_nvidia(tmp_path, files, promised, real):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    environment = {"NVIDIA_VISIBLE_DEVICES": promised} if promised else {}
    assert any(signs_of_nvidia(tmp_path, environment)) == real


def refusal(*arguments, **variables):
    result = tp_hang(*arguments, **variables)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert "Traceback" not in result.stderr and "SIMULATED" not in result.stderr
    return result.stderr


@pytest.fixture
def foreign(tmp_path):
    """A driver that the harness has not installed: a copy of the stand-ins."""
    return {
        "LD_LIBRARY_PATH": str(shutil.copytree(installed_folder("hangdog_sim"), tmp_path / "l"))
    }


def test_a_driver_that_will_not_load_is_not_simulated(tmp_path):
    (tmp_path / "libcuda.so.1").write_bytes(b"half an upgrade")
    assert "cannot load the NVIDIA driver" in refusal(LD_LIBRARY_PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("status", "version", "complaint"), [(34, 0, "the toolkit's stub"), (0, 11080, "driver 525")]
)
def test_a_stub_or_an_old_driver_is_named(tmp_path, status, version, complaint):
    library = build("cuda/unfit_driver.c", "-shared", f"-DSTATUS={status}", f"-DVERSION={version}")
    shutil.copy(library, tmp_path / "libcuda.so.1")
    assert complaint in refusal(LD_LIBRARY_PATH=str(tmp_path))


def test_a_driver_without_its_gpus_is_not_simulated(foreign):
    complaint = refusal(HANGDOG_SIM_GPUS="0", **foreign)
    assert "CUDA_ERROR_NO_DEVICE" in complaint and "--gpus all" in complaint


def test_too_few_gpus_are_not_simulated(foreign):
    assert "--gpus 1 --ranks 4" in refusal("--gpus", 4, HANGDOG_SIM_GPUS="2", **foreign)


def test_a_missing_nccl_is_not_simulated(foreign, tmp_path):
    code = """
        from cuda import pathfinder
        find = pathfinder.load_nvidia_dynamic_lib
        def without_nccl(name):
            if name == "nccl":
                raise pathfinder.DynamicLibNotFoundError("no libnccl.so.2")
            return find(name)
        pathfinder.load_nvidia_dynamic_lib = without_nccl
    """
    assert "libs-cu12" in refusal(**foreign, **fault(tmp_path, code))


def test_the_stand_ins_never_pass_for_a_real_driver(foreign):
    installed = str(installed_folder("hangdog_sim"))
    assert "does not belong" in refusal("--driver", "real", LD_LIBRARY_PATH=installed)
    assert "stand-in" in refusal("--driver", "real", HANGDOG_SIM_GPUS="4", **foreign)
