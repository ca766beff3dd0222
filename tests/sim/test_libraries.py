"""The files themselves give a watchdog no more than NVIDIA's do."""

import re
import subprocess

import pytest

from tests.sim.support import LIBRARIES

PREFIXES = {
    "libcuda.so.1": "cu",
    "libcublas.so.12": "cublas",
    "libcublas.so.13": "cublas",
    "libcublasLt.so.12": "cublasLt",
    "libcublasLt.so.13": "cublasLt",
    "libnccl.so.2": "nccl",
    "libnvidia-ml.so.1": "nvml",
}


@pytest.mark.parametrize(("name", "prefix"), PREFIXES.items())
def test_a_library_is_stripped_and_exports_only_its_api(name, prefix):
    command = ["readelf", "--wide", "--sections", "--dynamic", "--dyn-syms", LIBRARIES / name]
    listing = subprocess.check_output(command, text=True)
    assert not re.search(r"\.symtab|\.debug_", listing)
    assert re.search(rf"\(SONAME\).*\[{name}\]", listing)
    assert "[$ORIGIN]" in listing
    exported = re.findall(r"(?:FUNC|OBJECT) +GLOBAL +DEFAULT +\d+ (\w+)", listing)
    assert exported
    assert [symbol for symbol in exported if not re.match(f"{prefix}[A-Z]", symbol)] == []
