"""Writes output whole, and files that are private to the user."""

import os
import sys


def private_folder(path: str | os.PathLike[str]) -> None:
    """Make the folder if it is missing. One that exists keeps its mode."""
    os.makedirs(path, mode=0o700, exist_ok=True)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    import tempfile

    folder, name = os.path.split(os.path.abspath(path))
    descriptor, temporary = tempfile.mkstemp(dir=folder, prefix=f".{name}.", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def write_stdout(data: bytes) -> None:
    """Under PYTHONUNBUFFERED, which most serving images set, one write may take only a part."""
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
