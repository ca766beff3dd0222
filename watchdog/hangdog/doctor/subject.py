"""What the checks look at: a process, or a job that would start from this shell.

A process is read through /proc alone. Nothing is attached to it.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hangdog.capture import procfs
from hangdog.capture.environment import current_pointers
from hangdog.capture.maps import Maps
from hangdog.capture.module import DELETED
from hangdog.capture.space import AddressSpace
from hangdog.capture.view import Mapping as MemoryMapping
from hangdog.doctor.library import Library
from hangdog.doctor.search import library_files

_SANITIZER = re.compile(r"lib([alt]|hwa)san\.so|libclang_rt\.")  # always linked in or preloaded
_LONGEST_VARIABLE = 1 << 14


class Subject(NamedTuple):
    pid: int | None  # None for a job that has not started
    environment: Mapping[str, str]
    command: str
    root: str  # what to put before its paths to open them
    libraries: list[Library]  # those that it has loaded, or may
    loaded_late: list[Library]  # those of them that come through dlopen
    system: list[Library]  # its glibc is among these
    gaps: list[str]


def of_process(pid: int, known: dict[tuple[str, int], Library]) -> Subject:
    """Raises OSError if it is gone or closed to us. Processes share libraries through `known`."""
    if not (folder := procfs.live_folder(pid)):
        raise ProcessLookupError(pid)
    program = Library(os.readlink(f"{folder}/exe").removesuffix(DELETED), f"{folder}/exe")
    maps = procfs.read(f"{folder}/maps")
    environment = _environment(folder, maps)
    gaps: list[str] = []
    loaded = _loaded(folder, maps, known, gaps)
    late = _beyond([program.name, *program.needed, *_preloaded(environment)], loaded)
    command = procfs.text(procfs.read(f"{folder}/cmdline").replace(b"\0", b" "))
    return Subject(pid, environment, command, f"{folder}/root", loaded, late, loaded, gaps)


def of_shell(paths: Sequence[str]) -> Subject:
    """`paths` say where to search for libraries."""
    gaps: list[str] = []
    libraries = []
    for path in dict.fromkeys(map(os.path.realpath, library_files(paths, gaps))):
        try:
            libraries.append(Library(path))
        except OSError as error:
            gaps.append(f"{path} could not be read: {error.strerror}")
    late = _beyond(["libc.so.6", *_preloaded(os.environ)], libraries)
    late = [library for library in late if not _SANITIZER.match(library.name)]
    system = _loaded("/proc/self", procfs.read("/proc/self/maps"), {}, [])
    return Subject(None, os.environ, "", "", libraries, late, system, gaps)


def _loaded(
    folder: str, maps: bytes, known: dict[tuple[str, int], Library], gaps: list[str]
) -> list[Library]:
    libraries = {}
    for _, first in Maps(maps).code():
        if first and first.inode:
            key = (first.device, first.inode)
            if library := known.get(key) or _mapped(folder, first):
                libraries[key] = known[key] = library
            else:
                gaps.append(f"{first.path} could not be read")
    return list(libraries.values())


def _environment(folder: str, maps: bytes) -> dict[str, str]:
    """libc's own list where we can read it: servers set variables themselves, and wipe /proc's."""
    entries = []
    with contextlib.suppress(OSError), open(f"{folder}/mem", "rb", buffering=0) as memory:

        def read(address: int, size: int) -> bytes:
            with contextlib.suppress(OSError, OverflowError):
                return os.pread(memory.fileno(), size, address)
            return b""

        space = AddressSpace(read, lambda module: [f"{folder}/root{module.path}"], {})
        space.update(maps)
        entries = [
            read(at, _LONGEST_VARIABLE).partition(b"\0")[0] for at in current_pointers(space)
        ]
    entries = entries or procfs.read(f"{folder}/environ").split(b"\0")
    return dict(os.fsdecode(entry).split("=", 1) for entry in entries if b"=" in entry)


def _mapped(folder: str, mapping: MemoryMapping) -> Library | None:
    # The first takes privilege, but is the very file even after it has been replaced.
    locations = [f"{folder}/map_files/{mapping.start:x}-{mapping.end:x}"]
    if not mapping.path.endswith(DELETED):
        locations.insert(0, f"{folder}/root{mapping.path}")
    for location in filter(os.path.isfile, locations):
        with contextlib.suppress(OSError):
            return Library(mapping.path.removesuffix(DELETED), location)
    return None


def _preloaded(environment: Mapping[str, str]) -> list[str]:
    return re.findall(r"[^: ]+", environment.get("LD_PRELOAD", ""))


def _beyond(first: Iterable[str], libraries: Sequence[Library]) -> list[Library]:
    """The libraries that are not among those named, nor needed by them."""
    early = list(map(os.path.basename, first))
    late = list(libraries)
    for name in early:
        found = [library for library in late if name in (library.name, library.soname)]
        for library in found:
            late.remove(library)
            early += map(os.path.basename, library.needed)
    return late
