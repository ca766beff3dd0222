"""The facts about a machine that a result depends on. They hold no path and no host name."""

import os

from msgspec import Struct


class Gpu(Struct, frozen=True):
    name: str
    uuid: str
    capability: str
    memory_bytes: int


class Library(Struct, frozen=True):
    version: str
    build_id: str | None  # two builds with one version number can behave differently


class Machine(Struct, frozen=True, kw_only=True):
    name: str  # "real", "sim" or "sim-fixed"
    simulated: bool
    version: str | None  # the driver's, such as "535.54.03"
    cuda: Library  # libcuda, by the newest CUDA that it supports
    cublas: Library
    nccl: Library | None  # one GPU needs none
    loading: str  # "lazy" or "eager", as the driver reports it
    gpus: tuple[Gpu, ...]  # all that CUDA shows
    kernel: str
    glibc: str

    @property
    def title(self) -> str:
        driver = f"SIMULATED driver ({self.name})" if self.simulated else "driver"
        parts = [
            f"{driver} {self.version}" if self.version else driver,
            f"CUDA {self.cuda.version}",
            f"cuBLAS {self.cublas.version}",
            *([f"NCCL {self.nccl.version}"] if self.nccl else []),
            f"{len(self.gpus)} × {self.gpus[0].name}",
        ]
        return ", ".join(parts)


def glibc_version() -> str:
    return (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
