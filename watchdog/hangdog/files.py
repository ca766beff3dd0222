"""Writes files that are private to the user and never half there."""

import os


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
