"""Through a stand-in for hl-smi."""

import sys

import pytest

from tests.devices.stand_ins import HL_SMI, install, printing
from tests.support import running


@pytest.fixture
def gaudi(tmp_path):
    return install(tmp_path, "hl-smi", printing(HL_SMI))


@pytest.fixture
def complete(tmp_path):
    kernels = [tmp_path / "libcustom_tpc_perf_lib.so", tmp_path / "libtpc_kernels.so"]
    for path in kernels:
        path.touch()
    return {
        "GC_KERNEL_PATH": ":".join(map(str, kernels)),
        "PADDLE_DISTRI_BACKEND": "xccl",
        "PADDLE_XCCL_BACKEND": "intel_hpu",
        "FD_ATTENTION_BACKEND": "HPU_ATTN",
    }


def test_a_shell(doctor, gaudi, complete):
    named = doctor(environment=gaudi | complete)["named"]
    assert named["gaudi-devices"]["summary"] == "driver 1.22.0-0a1b2c3; cards 0, 1: HL-225"
    assert named["fastdeploy"]["status"] == "pass"
    bare = doctor(environment=gaudi)["named"]["fastdeploy"]
    assert bare["status"] == "warn" and "export PADDLE_XCCL_BACKEND=intel_hpu" in bare["advice"]


def test_a_server_is_judged_by_its_own_environment(doctor, gaudi, complete, tmp_path):
    (tmp_path / "libtpc_kernels.so").unlink()
    environment = complete | {"PADDLE_DISTRI_BACKEND": "nccl"}
    waiting = [sys.executable, "-c", "print('ready', flush=True); input()"]
    with running(*waiting, "fastdeploy.entrypoints.openai.api_server", env=environment) as server:
        check = doctor(server.pid, environment=gaudi)["named"]["fastdeploy"]
    assert check["status"] == "fail"
    assert "BACKEND is 'nccl'" in check["summary"]
    assert "libtpc_kernels.so does not exist" in check["summary"]
    with running(*waiting, env=environment) as other:
        assert "fastdeploy" not in doctor(other.pid, environment=gaudi)["named"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'habanalabs driver is not loaded'; exit 1", "driver is not loaded"),
        (printing(HL_SMI + "2, N/A, 0000:9b:00.0, N/A, N/A, N/A\n"), "no readings from card 2"),
    ],
    ids=["no driver", "a silent card"],
)
def test_devices_in_trouble(doctor, tmp_path, script, words):
    check = doctor(environment=install(tmp_path, "hl-smi", script))["named"]["gaudi-devices"]
    assert check["status"] == "fail" and words in check["summary"]


def test_the_columns_are_taken_from_the_header(doctor, tmp_path):
    rows = (
        "index, module_id, name, memory.used [MiB], utilization.aip [%]\n0, 2, HL-225, 7 MiB, 0 %"
    )
    check = doctor(environment=install(tmp_path, "hl-smi", f"echo '{rows}'"))["named"][
        "gaudi-devices"
    ]
    assert (check["status"], "HL-225" in check["summary"]) == ("pass", True)
