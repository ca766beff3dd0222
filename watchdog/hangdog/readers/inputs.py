"""Finds the files behind the paths that were given, and reads each within limits."""

import contextlib
import gzip
import io
import os
import re
import select
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from hangdog.errors import HangdogError

STANDARD_INPUT = "-"
MAX_FILES = 100_000
MAX_BYTES = 16 << 30  # of one text, once unpacked
# No log packs this well, but a file that was made to exhaust its reader does.
MAX_EXPANSION = 500
_EXPANSION_ALLOWED_UP_TO = 64 << 20
CHUNK = 1 << 20
_WRITER_SECONDS = 2
_TOO_LARGE = (
    f"it is larger than {MAX_BYTES >> 30} GB",
    "Give its end, where a hang shows: tail -c 1G FILE | hangdog analyze -",
)


def find_files(paths: Iterable[str], complain: Callable[[OSError], None]) -> list[str]:
    """Each file once, a folder's in the order of their numbers."""
    found: dict[str, str] = {}
    for path in paths:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)
        for file in _walk(path, complain) if is_folder else [path]:
            found.setdefault(os.path.realpath(file), file)
            if len(found) > MAX_FILES:
                raise HangdogError(
                    f"{path}: there are more than {MAX_FILES:,} files", "Name the job's own folder."
                )
    return [file for real, file in found.items() if not _is_rendering(real, found)]


def _walk(top: str, complain: Callable[[OSError], None]) -> Iterator[str]:
    """Follows no link to a folder, and leaves out hidden files, pipes and devices."""
    for folder, folders, files in os.walk(top, onerror=complain):
        folders[:] = sorted((name for name in folders if name[0] != "."), key=_natural)
        paths = (
            os.path.join(folder, name) for name in sorted(files, key=_natural) if name[0] != "."
        )
        yield from filter(os.path.isfile, paths)


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _is_rendering(path: str, among: dict[str, str]) -> bool:
    """A saved report's text and page say again what its JSON says."""
    stem, suffix = os.path.splitext(path)
    return suffix in (".txt", ".html") and stem.endswith("/report") and f"{stem}.json" in among


@contextlib.contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD_INPUT:
        with open(0, "rb", closefd=False) as file:
            yield file
        return
    # Opening a pipe that nobody writes to would otherwise never return.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        mode = os.fstat(file.fileno()).st_mode
        if stat.S_ISFIFO(mode):
            poll = select.poll()
            poll.register(file, select.POLLIN)
            poll.poll(_WRITER_SECONDS * 1000)
        elif not stat.S_ISREG(mode) and not file.isatty():
            raise HangdogError("it is a device, not a file")
        os.set_blocking(file.fileno(), True)
        yield file


def check_size(file: BinaryIO) -> None:
    if os.fstat(file.fileno()).st_size > MAX_BYTES:
        raise HangdogError(*_TOO_LARGE)


def chunks(file: BinaryIO) -> Iterator[bytes]:
    """The contents, unpacked if they are gzip's. Only the last piece is less than CHUNK."""
    first = file.read(CHUNK)
    packed = _Rewound(first, file) if first.startswith(b"\x1f\x8b") else None
    read = gzip.GzipFile(fileobj=packed).read1 if packed else file.read
    chunk, size = bytearray(b"" if packed else first), 0
    try:
        while piece := read(CHUNK):
            if len(chunk) >= CHUNK:
                yield bytes(chunk)
                chunk.clear()
            chunk += piece
            size += len(piece)
            _check_growth(size, packed)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        if chunk:
            yield bytes(chunk)
        raise HangdogError(f"its gzip data is damaged or cut short ({error})") from None
    if chunk:
        yield bytes(chunk)


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, first: bytes, rest: BinaryIO) -> None:
        self._first, self._rest = io.BytesIO(first), rest
        self.size = 0

    def read(self, size: int = -1) -> bytes:
        data = self._first.read(size) or self._rest.read(size)
        self.size += len(data)
        return data


def _check_growth(size: int, packed: _Rewound | None) -> None:
    if size > MAX_BYTES:
        raise HangdogError(*_TOO_LARGE)
    if packed and size > max(_EXPANSION_ALLOWED_UP_TO, MAX_EXPANSION * packed.size):
        raise HangdogError(
            f"its gzip data unpacks to more than {MAX_EXPANSION} times its size",
            "If it is a log all the same: zcat FILE | hangdog analyze -",
        )
