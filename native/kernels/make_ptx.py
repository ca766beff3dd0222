"""Compiles each kernel here to PTX. Needs pip and cuda-bindings 12, but no GPU.

NVRTC 12.2 emits PTX 8.2, the newest that driver 535 takes; newer drivers take it too.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
WHEEL = "nvidia-cuda-nvrtc-cu12==12.2.140"
OPTIONS = [b"--gpu-architecture=compute_75"]


def load_compiler(folder: str) -> None:
    """Load the wheel's NVRTC first, so that the binding takes it and no other."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder, WHEEL], check=True)
    for name in ("libnvrtc-builtins.so.12.2", "libnvrtc.so.12"):
        ctypes.CDLL(f"{folder}/nvidia/cuda_nvrtc/lib/{name}")


def compile_to_ptx(source: Path) -> bytes:
    from cuda.bindings import nvrtc

    header = HERE / "common.cuh"
    _, program = nvrtc.nvrtcCreateProgram(
        source.read_bytes(), source.name.encode(), 1, [header.read_bytes()], [header.name.encode()]
    )
    (failed,) = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), OPTIONS)
    if failed:
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        sys.exit(log.decode())
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    return bytes(ptx).rstrip(b"\0\n") + b"\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE, metavar="DIR")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        load_compiler(folder)
        for source in sorted(HERE.glob("*.cu")):
            (out / f"{source.stem}.ptx").write_bytes(compile_to_ptx(source))


if __name__ == "__main__":
    main()
