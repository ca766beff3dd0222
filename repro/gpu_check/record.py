"""Writes a check's results in a form that is fit to publish."""

import os
import re
import socket
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from hangdog.errors import HangdogError
from hangdog.files import private_folder, write_atomically
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from hangdog.render import stored
from repro.gpu_check.measurements import Evidence
from repro.machine import Machine
from repro.stored import to_json
from repro.trial import notes_for

FORMAT = 1
Status = Literal["measured", "failed", "skipped"]
_FOLDERS = re.compile(r"(?<![\w./])/(?:[^\s/:\"'()]+/)+")


class Entry(Struct):
    name: str
    status: Status
    values: dict[str, Any]
    capture: str | None = None  # its folder, relative to check.json

    def describe(self) -> str:
        shown = {k: f"{v:.3g}" if isinstance(v, float) else v for k, v in self.values.items()}
        text = ", ".join(f"{key} {value}" for key, value in shown.items() if value is not None)
        return " ".join(text.split())


def check_destination(folder: Path, driver: str) -> None:
    paths = (os.path.abspath(folder), folder.resolve())
    if driver != "real" and any("/results/real/" in f"{path}/" for path in paths):
        raise HangdogError("results/real is for real hardware only", "Choose another --out.")


def anonymous(value: Any, key: str = "") -> Any:
    """Plain data without this machine's folders and name."""
    if isinstance(value, dict):
        return {name: anonymous(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [anonymous(item, key) for item in value]
    if not isinstance(value, str):
        return value
    if key == "host":
        return None
    if key in ("path", "file"):
        return os.path.basename(value)
    host = socket.gethostname()
    if value != host:  # else it is one of our own words, on a machine called "gpu" or "real"
        names = "|".join(map(re.escape, (host, host.partition(".")[0])))
        value = re.sub(rf"(?<![\w-])(?:{names})(?![\w-])", "HOST", value)
    return _FOLDERS.sub("", value)


class Record:
    """A folder for this driver and these GPUs. It is complete after each `add`."""

    def __init__(self, out: Path, machine: Machine) -> None:
        gpus = f"{len(machine.gpus)}x{machine.gpus[0].name}"
        name = f"gpu-check-{machine.version or machine.name}-{gpus}"
        self.folder = out / re.sub(r"[^\w.]+", "-", name.lower())
        self.notes = notes_for(machine.name, one_gpu=False)
        self.entries: list[Entry] = []
        self._machine = machine
        private_folder(self.folder)

    def add(self, name: str, status: Status, evidence: Evidence) -> Entry:
        entry = Entry(name, status, anonymous(evidence.values))
        if evidence.samples:
            entry.capture = f"captures/{name.replace('/', '_')}"
            self._save_capture(self.folder / entry.capture, evidence)
        self.entries.append(entry)
        head = {"format": FORMAT, "driver": self._machine, "notes": self.notes}
        write_atomically(self.folder / "check.json", to_json({**head, "checks": self.entries}))
        write_atomically(self.folder / "README.md", self._page().encode())
        return entry

    def _save_capture(self, folder: Path, evidence: Evidence) -> None:
        private_folder(folder)
        parts: list[Snapshot | Report | None] = [*evidence.samples, evidence.report]
        for part in filter(None, parts):
            part.notes = list(dict.fromkeys([*self.notes, *part.notes]))
        samples = anonymous(msgspec.to_builtins(evidence.samples))
        write_atomically(folder / "samples.json", msgspec.json.encode(samples))
        if evidence.report:
            report = msgspec.convert(anonymous(msgspec.to_builtins(evidence.report)), Report)
            stored.save(report, folder)
        for name, text in evidence.texts.items():
            write_atomically(folder / name, anonymous(text).encode())

    def _page(self) -> str:
        rows = [
            f"| {entry.name} | {entry.status} | {entry.describe().replace('|', '/')} |"
            for entry in self.entries
        ]
        table = "\n".join(["| Check | Status | Result |", "|---|---|---|", *rows])
        return "\n\n".join(["# gpu-check", *self.notes, self._machine.title, table]) + "\n"
