"""The stand-ins under the other line of bindings, under C++, and against NVIDIA's headers."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.sim.support import LIBRARIES, machine, server
from tests.support import ROOT, require


def test_the_model_holds_under_the_cuda_13_bindings(tmp_path):
    (tmp_path / "hangdog_sim").symlink_to(LIBRARIES)
    command = [require("cu13/bin/python"), "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [*command, "tests/sim", "--ignore=tests/sim/test_programs.py"],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_stacks_of_the_cpp_server_have_the_reported_shape(tmp_path):
    with server(machine(tmp_path), "first-launch", "server.cpp") as process:
        command = [require("eu-stack"), "--debuginfo-path=/nonexistent", "-p", str(process.pid)]
        listing = subprocess.check_output(command, text=True)
    stacks = {int(part.partition(":")[0]): part for part in listing.split("TID ")[1:]}
    under_gemm, under_launch, holder, _ = (stacks[tid] for tid in process.tids)

    assert "engine::invokeActivation<engine::Silu" in holder
    assert "pthread_rwlock_wrlock" not in holder
    assert "pthread_rwlock_wrlock" in under_gemm
    assert "cublasLtTSTMatmul" in under_gemm
    assert "pthread_rwlock_wrlock" in under_launch
    assert "cuLaunchKernel" in under_launch


@pytest.mark.parametrize(
    ("file", "right", "wrong", "named"),
    [
        ("include/nccl.h", "ncclBfloat16 = 9", "ncclBfloat16 = 14", "ncclBfloat16"),
        ("include/nvml.h", "unsigned long long usedGpu", "unsigned usedGpu", "usedGpuMemory"),
        ("include/cuda.h", "#define cuMemFree cuMemFree_v2", "", "cuMemFree"),
        ("cuda/stream.c", "*stream, unsigned flags", "*stream, long flags", "cuStreamCreate"),
        ("cuda/entry_points.c", "cuMemAlloc, 3020", "cuMemAlloc, 2000", "cuMemAlloc"),
    ],
    ids=["constant", "struct", "symbol", "signature", "version"],
)
def test_the_header_check_names_a_mistake(tmp_path, file, right, wrong, named):
    copy = shutil.copytree(ROOT / "native/sim", tmp_path / "sim")
    (copy / file).write_text((copy / file).read_text().replace(right, wrong))
    command = [sys.executable, ROOT / "native/sim/check_headers.py", copy]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert named in result.stderr
