"""The environment variables that a diagnosis needs, and no others."""

from collections.abc import Iterable

from hangdog.capture.arch import PAGE, whole_words
from hangdog.capture.procfs import text
from hangdog.capture.space import AddressSpace
from hangdog.secrets import mask_text

_PREFIXES = tuple(
    b"""
    ASCEND_ CUBLAS_ CUDA_ CUDNN_ GLOO_ HABANA_ HCCL_ MKL_ NCCL_ OMPI_COMM_WORLD_ OMP_ PT_HPU_
    PYTORCH_ TORCHINDUCTOR_ TORCH_
    """.split()
)
_NAMES = frozenset(
    b"""
    GLIBC_TUNABLES GROUP_RANK LD_LIBRARY_PATH LD_PRELOAD LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR
    MASTER_PORT NVIDIA_DRIVER_CAPABILITIES NVIDIA_VISIBLE_DEVICES PADDLE_TRAINERS_NUM
    PADDLE_TRAINER_ID PMIX_RANK PMI_RANK PMI_SIZE RANK RANK_ID RANK_SIZE SLURM_JOB_ID SLURM_LOCALID
    SLURM_NODEID SLURM_NTASKS SLURM_PROCID SLURM_STEP_ID TRITON_CACHE_DIR
    VLLM_WORKER_MULTIPROC_METHOD WORLD_SIZE
    """.split()
)
# Wider than the test for command lines, since losing a variable costs little.
_SECRET_PARTS = (b"AUTH", b"CERT", b"COOKIE", b"CRED", b"KEY", b"PASS", b"PWD", b"SECRET", b"TOKEN")
_MAX_VARIABLES = 16384
_LONGEST_NAME = 64


def allowed(entries: Iterable[bytes]) -> dict[str, str]:
    """From `NAME=value` strings."""
    pairs = (entry.partition(b"=") for entry in entries)
    return {
        text(name): mask_text(text(value))
        for name, equals, value in pairs
        if equals and _is_allowed(name)
    }


def _is_allowed(name: bytes) -> bool:
    listed = name in _NAMES or name.startswith(_PREFIXES)
    return listed and not any(part in name.upper() for part in _SECRET_PARTS)


def current_pointers(space: AddressSpace) -> list[int]:
    """The strings of libc's `environ`.

    /proc/PID/environ misses what a program sets itself, as Python programs do with RANK and
    CUDA_LAUNCH_BLOCKING, and `setproctitle` wipes it.
    """
    # A program that uses the variable has its own copy, and leaves libc's empty.
    for module in ("libc.so", ""):
        symbol = space.symbol(module, "__environ")
        if array := symbol and int.from_bytes(space.read(symbol[0], 8), "little"):
            return _until_null(space, array)
    return []


def _until_null(space: AddressSpace, address: int) -> list[int]:
    pointers: list[int] = []
    while len(pointers) < _MAX_VARIABLES:
        words = whole_words(space.read(address + 8 * len(pointers), 1024))
        if 0 in words or not words:
            return pointers + words[: words.index(0)] if words else []
        pointers += words
    return pointers


def at_pointers(space: AddressSpace, pointers: Iterable[int]) -> dict[str, str]:
    wanted = (p for p in pointers if _is_allowed(space.read(p, _LONGEST_NAME).partition(b"=")[0]))
    return allowed(space.read(pointer, PAGE).partition(b"\0")[0] for pointer in wanted)
