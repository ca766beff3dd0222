"""Reads the machine's facts from the libraries that this process has really loaded."""

import os
import re
import sys
import uuid
from collections.abc import Iterable

from cuda.bindings import driver

from hangdog.doctor import library
from repro.gpu import blas, cuda
from repro.gpu.cuda import call
from repro.gpu.libraries import mapped
from repro.machine import Gpu, Library, Machine, glibc_version


def describe(name: str) -> Machine:
    """Needs no context, and so changes nothing about a trial."""
    supported = cuda.version()
    # The installer names the file after the driver, as in libcuda.so.535.54.03.
    release = re.search(r"\d{3}\.[\d.]+$", mapped("libcuda")[0].name)
    return Machine(
        name=name,
        simulated=name != "real",
        version=release and release[0],
        cuda=_library("libcuda", (supported // 1000, supported // 10 % 100)),
        cublas=_library("libcublas", blas.version()),
        nccl=_nccl(),
        loading=cuda.loading_mode(),
        gpus=tuple(map(_gpu, range(cuda.device_count()))),
        kernel=os.uname().release,
        glibc=glibc_version(),
    )


def _nccl() -> Library | None:
    nccl = sys.modules.get("repro.gpu.nccl")  # there only if `libraries.load` found one to use
    return _library("libnccl", nccl.version()) if nccl else None


def _gpu(index: int) -> Gpu:
    device, attributes = call(driver.cuDeviceGet, index), driver.CUdevice_attribute
    major, minor = (
        call(driver.cuDeviceGetAttribute, attribute, device)
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    return Gpu(
        name=cuda.device_name(index),
        uuid=f"GPU-{uuid.UUID(bytes=bytes(call(driver.cuDeviceGetUuid, device).bytes))}",
        capability=f"{major}.{minor}",
        memory_bytes=call(driver.cuDeviceTotalMem, device),
    )


def _library(stem: str, version: Iterable[int]) -> Library:
    return Library(".".join(map(str, version)), library.Library(str(mapped(stem)[0])).build_id)
