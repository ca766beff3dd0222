"""Reads stored runs and fleets."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from hangdog.documents import decode_stored
from hangdog.errors import HangdogError
from repro.regression.model import FORMAT, Fleet, Manifest, Record

MANIFEST, TRIALS, HANGS, EARLIER = "nightly.json", "trials.jsonl", "hangs", "earlier"
FLEET, NODES = "fleet.json", "nodes"

_RECORD = msgspec.json.Decoder(Record)
_Stored = TypeVar("_Stored", Manifest, Fleet)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        raise no_run_in(folder)
    return _read(folder / MANIFEST, Manifest)


def read_fleet(folder: Path) -> Fleet | None:
    return _read(folder / FLEET, Fleet) if (folder / FLEET).exists() else None


def no_run_in(folder: Path) -> HangdogError:
    return HangdogError(
        f"{folder} {'holds no nightly run' if folder.exists() else 'does not exist'}",
        "Give a folder that was the --out of `run` or `fleet`.",
    )


def whole_lines(folder: Path) -> bytes:
    """The trials' file, less a last line that a kill has torn."""
    data = (folder / TRIALS).read_bytes() if (folder / TRIALS).exists() else b""
    return data[: data.rfind(b"\n") + 1]


def read_records(folder: Path, manifest: Manifest) -> dict[str, list[Record]]:
    """By cell. A line that is damaged, repeated or out of place is refused: it may be a hang."""
    cells: dict[str, list[Record]] = {cell.name: [] for cell in manifest.cells}
    for number, line in enumerate(whole_lines(folder).splitlines(), 1):
        try:
            record = _RECORD.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _damaged(folder, number, str(error)) from None
        records = cells.get(record.cell)
        if records is None or record.number != len(records) + 1:
            raise _damaged(folder, number, f"trial {record.number} of {record.cell} is not next")
        records.append(record)
    return cells


def find_folders(root: Path) -> Iterator[Path]:
    """Every run and fleet at or under a folder, and each closed folder that may be one."""
    closed: list[OSError] = []
    for folder, children, files in os.walk(root, onerror=closed.append):
        if MANIFEST in files or FLEET in files:
            yield Path(folder)
        children[:] = sorted(c for c in children if not (c == HANGS and MANIFEST in files))
    paths = (Path(error.filename) for error in closed if isinstance(error, PermissionError))
    yield from (path for path in paths if path.name != "lost+found")


def _damaged(folder: Path, line: int, why: str) -> HangdogError:
    return HangdogError(
        f"{folder / TRIALS} is damaged at line {line}: {why}",
        "Restore it, or delete that line and all after it and resume the run.",
    )


def _read(path: Path, kind: type[_Stored]) -> _Stored:
    data = path.read_bytes()
    try:
        return decode_stored(data, kind, FORMAT, str(path))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HangdogError(f"{path} is damaged, or is not hangdog's: {error}") from None
