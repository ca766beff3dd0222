"""A simulated machine for tests, and the C programs that hang on one."""

import contextlib
import importlib.util
import os
from pathlib import Path

from tests.support import ROOT, build, running

LIBRARIES = Path(importlib.util.find_spec("hangdog_sim").submodule_search_locations[0])
KERNELS = ROOT / "native" / "kernels"
_NOT_INHERITED = ("HANGDOG_SIM_", "CUDA_", "NCCL_", "RANK", "LOCAL_RANK", "WORLD_SIZE")


def machine(folder, gpus=4, **extra):
    """The environment of every process on one simulated machine, whose state is in `folder`.

    Give it to `hangdog` as well, and NVML shows that machine's GPUs.
    """
    return {
        **{key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)},
        "LD_LIBRARY_PATH": str(LIBRARIES),
        "HANGDOG_SIM_GPUS": str(gpus),
        "HANGDOG_SIM_STATE": str(folder),
        "HANGDOG_SIM_STRICT": "1",
        **{key: str(value) for key, value in extra.items()},
    }


def program(source):
    """Build a file of tests/programs/cuda. It is stripped, but exports its own functions."""
    return build(
        f"cuda/{source}",
        f"-I{ROOT}/native/sim/include",
        f'-DKERNELS="{KERNELS}"',
        "-rdynamic",
        f"-L{LIBRARIES}",
        f"-Wl,-rpath,{LIBRARIES}",
        *["-l:libcuda.so.1", "-l:libcublas.so.12", "-l:libnccl.so.2"],
    )


def _ids_by_rank(lines):
    return [int(line.split()[3]) for line in lines if line.startswith("rank ")]


@contextlib.contextmanager
def server(environment, mode, source="server.c"):
    """A thread-per-GPU server, once its first iteration is over or stuck. Modes: see server.h.

    The process has `tids` by rank, the rank of its `leader`, and whether it `served`.
    """
    gpus = environment["HANGDOG_SIM_GPUS"]
    with running(program(source), mode, gpus, env=environment) as process:
        process.tids = _ids_by_rank(process.lines)
        process.leader = int(process.lines[len(process.tids)].split()[1])
        process.served = "served" in process.lines
        yield process


@contextlib.contextmanager
def job(environment, mode, odd_rank=1):
    """A process-per-GPU job, once it is in the state that `mode` names. Modes: see job.c.

    The process is the launcher, and has its children's `pids` by rank.
    """
    gpus = environment["HANGDOG_SIM_GPUS"]
    with running(program("job.c"), mode, gpus, odd_rank, env=environment) as process:
        process.pids = _ids_by_rank(process.lines)
        yield process
