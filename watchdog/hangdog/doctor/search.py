"""Finds the libraries that a job started from this shell could load."""

import contextlib
import glob
import os
import re
import site
import sys
from collections.abc import Iterator, Sequence

MOST_ENTRIES = 500_000  # files and folders looked at in one search
_SYSTEM_FOLDERS = ("/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/local/lib", "/usr/local/cuda/lib64")
_SHARED_OBJECT = re.compile(r"\.so(\.\d+)*$")


def library_files(paths: Sequence[str], gaps: list[str]) -> Iterator[str]:
    """Those under `paths`; else LD_LIBRARY_PATH's, our Python's, and the system's NCCL and CUDA."""
    yield from filter(os.path.isfile, paths)
    for folder in () if paths else _SYSTEM_FOLDERS:
        yield from glob.glob(f"{folder}/libnccl.so.*") + glob.glob(f"{folder}/libcudart.so.*")
    pending = [(path, True) for path in paths] or _usual_folders()
    seen = 0
    for folder, descend in pending:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                seen += 1
                if _SHARED_OBJECT.search(entry.name) and entry.is_file():
                    yield entry.path
                elif descend and entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, True))
        if seen > MOST_ENTRIES:
            gaps.append(f"the search for libraries stopped after {MOST_ENTRIES} files")
            return


def _usual_folders() -> list[tuple[str, bool]]:
    """Each with whether to look below it, which the loader does not do on its path."""
    loaders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    packages = {*site.getsitepackages(), site.getusersitepackages()}.intersection(sys.path)
    return [(folder, False) for folder in loaders] + [(folder, True) for folder in sorted(packages)]
