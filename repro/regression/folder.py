"""Writes a run's folder, so that a kill at any moment loses nothing that was finished."""

import fcntl
import os
from pathlib import Path

import msgspec

from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_atomically
from hangdog.model.report import Report
from repro.regression import stored
from repro.regression.model import Manifest, Record
from repro.regression.stored import EARLIER, FLEET, HANGS, MANIFEST, TRIALS
from repro.stored import to_json


def lock(folder: Path) -> int:
    """Makes the folder. The kernel lets go when the descriptor closes, however we end."""
    private_folder(folder)
    descriptor = os.open(folder / ".hangdog.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise HangdogError(
            f"another run is writing to {folder}", "Wait for it, or choose another --out."
        ) from None
    return descriptor


def refuse_foreign(folder: Path, *names: str) -> None:
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise HangdogError(
            f"{folder} already holds {taken[0]}, which is not this command's",
            "Choose another --out.",
        )


class RunFolder:
    """A context manager. It touches only its own files, and makes none before `begin`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None

    def __enter__(self) -> "RunFolder":
        if self.path.exists():
            self.current()  # so that a second run stops before it disturbs the first one's GPUs
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def current(self) -> Manifest | None:
        """Takes the folder, and gives the run that is in it."""
        if not (self.path / MANIFEST).exists():
            refuse_foreign(self.path, TRIALS, HANGS, FLEET)
        if self._lock is None:
            self._lock = lock(self.path)
        if not (self.path / MANIFEST).exists():
            return None
        manifest = stored.read_manifest(self.path)
        if (self.path / EARLIER / manifest.id).exists():  # a kill came in the middle of this
            self.set_aside(manifest)
            return None
        return manifest

    def set_aside(self, manifest: Manifest) -> Path:
        private_folder(target := self.path / EARLIER / manifest.id)
        for name in (HANGS, TRIALS, MANIFEST):
            if (self.path / name).exists():
                (self.path / name).rename(target / name)
        return target

    def begin(self, manifest: Manifest) -> None:
        self.save(manifest)
        with open(os.open(self.path / TRIALS, os.O_WRONLY | os.O_CREAT, 0o600), "ab") as file:
            file.truncate(len(stored.whole_lines(self.path)))
        directory = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(directory)  # a bad driver can take the whole machine down
        finally:
            os.close(directory)

    def save(self, manifest: Manifest) -> None:
        write_atomically(self.path / MANIFEST, to_json(manifest))

    def has_report(self, signature: str) -> bool:
        return (self.path / HANGS / signature / "report.html").exists()  # the last to be written

    def save_report(self, signature: str, report: Report) -> None:
        from hangdog.render.stored import save

        save(report, self.path / HANGS / signature)

    def append(self, record: Record) -> None:
        with open(self.path / TRIALS, "ab") as file:
            file.write(msgspec.json.encode(record) + b"\n")
            file.flush()
            os.fsync(file.fileno())
