"""A series of trials as JSON, and as a folder."""

from pathlib import Path

import msgspec

from hangdog.files import write_atomically
from repro import summary
from repro.series import Series


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def save(series: Series, folder: Path) -> None:
    """run.json, run.txt, and a saved report for each hang."""
    from hangdog.render import stored

    write_atomically(folder / "run.json", to_json(series))
    text = summary.opening(series) + summary.results(series)
    write_atomically(folder / "run.txt", text.encode())
    for number, trial in enumerate(series.trials, 1):
        if trial.report:
            stored.save(trial.report, folder / f"{number:03}-{trial.trigger}-{trial.mitigation}")
