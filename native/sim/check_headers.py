"""Holds the stand-ins to NVIDIA's own headers: signatures, constants, structs and versions.

The headers come from NVIDIA's wheels, once, and stay in .components/. Needs pip and a C compiler.
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

HERE = Path(__file__).parent
COMPONENTS = HERE.parent.parent / ".components"
MODELLED = "12.2"
WHEELS = {
    MODELLED: [
        "nvidia-cublas-cu12==12.2.5.6",
        "nvidia-cuda-cccl-cu12==12.9.27",  # that of 12.2 lacks <nv/target>, which the rest need
        "nvidia-cuda-nvcc-cu12==12.2.140",
        "nvidia-cuda-runtime-cu12==12.2.140",
        "nvidia-nccl-cu12==2.18.3",
        "nvidia-nvml-dev-cu12==12.2.140",
    ],
    "13.0": [
        "nvidia-cublas==13.1.0.3",
        "nvidia-cuda-cccl==13.0.85",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-nccl-cu13==2.28.9",
        "nvidia-nvml-dev==13.0.87",
    ],
}
COMPILE = [
    *["cc", "-std=gnu11", "-Wall", "-Werror", "-Wmissing-declarations", "-D_GNU_SOURCE"],
    "-DSONAME_VERSION=12",
    "-D__CUDA_BF16_TYPES_EXIST__",  # without it, NCCL 2.18 declares bf16 for C++ only
]


def fetch_headers(release: str) -> Path:
    pins = zlib.crc32(repr(WHEELS[release]).encode())
    folder = COMPONENTS / f"cuda-headers-{release}-{pins:08x}"
    if folder.exists():
        return folder
    COMPONENTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=COMPONENTS) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "-qq", "--disable-pip-version-check"]
        options = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", "--dest", scratch]
        subprocess.run([*pip, *options, *WHEELS[release]], check=True)
        for wheel in list(Path(scratch).glob("*.whl")):
            extract_headers(wheel, Path(scratch, "include"))
        Path(scratch, "include").rename(folder)
    return folder


def extract_headers(wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if name := member.filename.partition("/include/")[2]:
                member.filename = name
                archive.extract(member, folder)


def compile_c(sim: Path, headers: Path, *arguments: str | Path, source: str = "") -> None:
    command = [*COMPILE, "-I", sim, "-isystem", headers, *arguments]
    if subprocess.run(command, input=source, text=True, check=False).returncode:
        sys.exit(f"The stand-ins do not compile against {headers}")


def check_signatures(sim: Path, headers: Path) -> None:
    """Each definition must match NVIDIA's prototype, and its type at the version we give it."""
    compile_c(sim, headers, "-fsyntax-only", *sorted(sim.glob("*/*.c")))
    entries = re.findall(r"ENTRY\((\w+), (\d+)\)", (sim / "cuda/entry_points.c").read_text())
    lines = [f"PFN_{name}_v{since} as_{name} = {name};" for name, since in entries]
    source = "\n".join(["#include <cudaTypedefs.h>", *lines])
    compile_c(sim, headers, "-fsyntax-only", "-xc", "-", source=source)


def numbers_in(declarations: str) -> list[str]:
    """C expressions for every constant, field and size that our headers declare."""
    numbers = re.findall(r"(\w+) = -?\d", declarations)
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", declarations, re.DOTALL):
        fields = re.findall(r"(\w+)(?:\[\d+\])?;", body)
        numbers += [f"offsetof({name}, {field})" for field in fields]
        numbers += [f"sizeof((({name} *)0)->{field})" for field in fields]
        if fields[0] != "size":  # a struct that carries its size may be longer than we know
            numbers.append(f"sizeof({name})")
    return numbers


def describe(sim: Path, headers: Path, with_symbols: bool) -> list[str]:
    """What those expressions come to under `headers`, and the symbol of each function."""
    ours = sorted((sim / "include").glob("*.h"))
    declarations = "".join(path.read_text() for path in ours)
    functions = re.findall(r"^\w[\w ]* \*?(\w+)\(", declarations, re.MULTILINE)
    source = [
        *(f"#include <{name}>" for name in ["stddef.h", "stdio.h", *(p.name for p in ours)]),
        "#define QUOTE(x) #x\n#define SYMBOL(x) QUOTE(x)\nint main(void) {",
        *(f'printf("{n} = %lld\\n", (long long)({n}));' for n in numbers_in(declarations)),
        *(f'puts("{name} is " SYMBOL({name}));' for name in functions if with_symbols),
        "}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        compile_c(sim, headers, "-xc", "-", "-o", f"{scratch}/probe", source="\n".join(source))
        return subprocess.check_output([f"{scratch}/probe"], text=True).splitlines()


def check(sim: Path, release: str) -> None:
    headers = fetch_headers(release)
    check_signatures(sim, headers)
    # Later releases rename some functions, and the driver that we model has the old names.
    ours, theirs = (describe(sim, h, release == MODELLED) for h in (sim / "include", headers))
    if ours != theirs:
        sys.exit("\n".join(difflib.unified_diff(ours, theirs, "ours", release, n=0, lineterm="")))
    print(f"CUDA {release}: every signature and {len(ours)} constants, fields and names agree")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, nargs="?", default=HERE, help="a copy of native/sim")
    sim = parser.parse_args().source
    for release in WHEELS:
        check(sim, release)


if __name__ == "__main__":
    main()
