"""The folder of incidents: each appears whole, and together they stay under a size."""

import contextlib
import os
import re
import time
from collections.abc import Iterator

import msgspec

from hangdog.files import private_folder, write_atomically
from hangdog.model.report import Report

RECORD = "incident.json"
_FILES = ("report.json", "report.txt", "report.html", RECORD)
_NAME = re.compile(r"\d{8}T\d{6}Z-[a-z-]+-[0-9a-f]{6}")
# What a crash in mid-write leaves behind.
_UNFINISHED = re.compile(rf"\.?({'|'.join(map(re.escape, _FILES))})\.(\w+\.tmp|part)")
_ABANDONED_SECONDS = 600


class Incident(msgspec.Struct, kw_only=True):
    """Beside each report, as incident.json. It also marks the folder as ours."""

    id: str
    signature: str
    state: str
    cause: str
    first_seen: float  # seconds since the epoch
    last_seen: float
    count: int = 1
    hung: bool = False  # /healthz has said 503 for it
    recovered: bool = False  # the server went on after its last occurrence


def new_id(cause: str) -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{cause}-{os.urandom(3).hex()}"


class Store:
    def __init__(self, folder: str, most_bytes: int) -> None:
        self.folder = os.path.abspath(folder)
        self._most_bytes = most_bytes

    def path(self, incident: Incident) -> str:
        return os.path.join(self.folder, incident.id)

    def save(self, incident: Incident, report: Report | None) -> None:
        """Without a report, the saved one is kept and only its count changes."""
        path = self.path(incident)
        if report is None and not os.path.isdir(path):
            return
        files = _rendered(incident, report or _load(path))
        # The newest evidence is kept even if it alone is over the limit.
        self._make_room(sum(map(len, files.values())), spare=incident.id)
        if os.path.isdir(path):
            for name, data in files.items():
                write_atomically(os.path.join(path, name), data)
        else:
            self._create(path, files)

    def _create(self, path: str, files: dict[str, bytes]) -> None:
        private_folder(self.folder)
        staging = os.path.join(self.folder, f".{os.path.basename(path)}")
        private_folder(staging)
        try:
            for name, data in files.items():
                write_atomically(os.path.join(staging, f"{name}.part"), data)
            for name in files:
                os.rename(os.path.join(staging, f"{name}.part"), os.path.join(staging, name))
            os.rename(staging, path)
        except OSError:
            _remove(staging)
            raise

    def _make_room(self, needed: int, spare: str) -> None:
        """Those that never were hangs go first, then hangs that ended, and the oldest of each."""
        others = [pair for pair in self._incidents() if pair[0].id != spare]
        others.sort(key=lambda pair: (pair[0].hung, not pair[0].recovered, pair[0].last_seen))
        excess = needed + sum(size for _, size in others) - self._most_bytes
        for incident, size in others:
            if excess > 0:
                _remove(self.path(incident))
                excess -= size

    def _incidents(self) -> Iterator[tuple[Incident, int]]:
        for entry in os.scandir(self.folder) if os.path.isdir(self.folder) else ():
            if not (
                _NAME.fullmatch(entry.name.lstrip(".")) and entry.is_dir(follow_symlinks=False)
            ):
                continue
            with contextlib.suppress(OSError, msgspec.DecodeError):
                if entry.name.startswith("."):
                    if time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                        _remove(entry.path)
                    continue
                with open(os.path.join(entry.path, RECORD), "rb") as file:
                    incident = msgspec.json.decode(file.read(1 << 16), type=Incident)
                if incident.id == entry.name:
                    yield incident, sum(map(os.path.getsize, _own_files(entry.path)))


def _load(path: str) -> Report:
    from hangdog.render.stored import from_json

    with open(os.path.join(path, _FILES[0]), "rb") as file:
        return from_json(file.read())


def _rendered(incident: Incident, report: Report) -> dict[str, bytes]:
    from hangdog.render.html import to_html
    from hangdog.render.stored import to_json
    from hangdog.render.text import to_text

    if incident.count > 1:
        first = msgspec.structs.replace(report.findings[0], count=incident.count)
        report = msgspec.structs.replace(report, findings=[first, *report.findings[1:]])
    forms = to_json(report), to_text(report, all_threads=True).encode(), to_html(report).encode()
    return dict(zip(_FILES, (*forms, msgspec.json.encode(incident) + b"\n"), strict=True))


def _own_files(path: str) -> list[str]:
    names = (name for name in os.listdir(path) if name in _FILES or _UNFINISHED.search(name))
    return [os.path.join(path, name) for name in names]


def _remove(path: str) -> None:
    """A folder to which someone has added a file stays, with that file."""
    with contextlib.suppress(OSError):
        for file in _own_files(path):
            os.unlink(file)
        os.rmdir(path)
