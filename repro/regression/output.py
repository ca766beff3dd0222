"""Where the commands' text goes: the terminal, a progress bar, a file that the user names."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from hangdog.files import write_atomically, write_stdout
from repro.regression.words import lines

_Item = TypeVar("_Item")


def save(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(os.path.realpath(path), data)


def say(*texts: str) -> None:
    write(lines(filter(None, texts)) + "\n")


def write(text: str) -> None:
    write_stdout(text.encode())


def progress(items: Iterable[_Item], title: str, done: int, total: int) -> Iterator[_Item]:
    """The bar is off the screen while the caller has an item, so the caller may write."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # No thread of its own: drawing must not compete with a trial.
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        speed_estimate_period=3600,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done)
        for item in items:
            bar.advance(task)
            bar.stop()
            yield item
            bar.start()
