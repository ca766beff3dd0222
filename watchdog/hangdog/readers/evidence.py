"""Reads any mix of files. One that cannot be read becomes a gap, and the rest are still used."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from hangdog.errors import HangdogError
from hangdog.model.events import Event
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from hangdog.readers import inputs
from hangdog.readers.kinds import HEAD, kind_of
from hangdog.readers.lines import Line
from hangdog.readers.logs import flight_recorder
from hangdog.readers.merge import merge
from hangdog.readers.names import place_of_file
from hangdog.readers.saved import snapshots_of
from hangdog.readers.stacks import pyspy_json
from hangdog.readers.stacks.collector import Collector
from hangdog.readers.stacks.job import Job
from hangdog.readers.stacks.snapshots import snapshots
from hangdog.readers.text import TextReader
from hangdog.secrets import mask_text

MAX_DOCUMENT_BYTES = 1 << 30  # of a JSON file, which has to be read whole
_PROBLEMS_SHOWN = 10
NOTHING_FOUND = (
    "No stack and no known log message was found. While the job hangs, run `hangdog dump PID`, or "
    "save the output of `gdb -p PID -batch -ex 'thread apply all bt'` or `py-spy dump -n -p PID`."
)


class Evidence:
    """Cores and reports are read by layers that this one may not import, so they are passed in."""

    def __init__(
        self, read_core: Callable[[str], Snapshot], read_report: Callable[[bytes], Report]
    ) -> None:
        self._read_core, self._read_report = read_core, read_report
        self._job = Job()
        self._events: list[Event] = []
        self._reports: list[Report] = []
        self._cores: list[Snapshot] = []
        self._problems: list[str] = []
        self._gaps: list[str] = []
        self._files_read = 0

    def read(self, paths: Sequence[str]) -> None:
        """Raises if nothing at all could be read."""
        for path in inputs.find_files(paths, lambda error: self._fail(error.filename, error)):
            name = "standard input" if path == inputs.STANDARD_INPUT else _shown(path)
            try:
                self._read_file(path, name)
                self._files_read += 1
            except (HangdogError, OSError) as error:
                self._fail(name, error)
        if not (self._files_read or self._job.subjects or self._events):
            empty = f"{', '.join(paths)}: there are no files in it"
            raise HangdogError("\n".join(self._first_problems()) or empty)

    def only_report(self) -> Report | None:
        """The saved report, if that is all there is: its verdict rests on more than it holds."""
        if len(self._reports) != 1 or self._job.subjects or self._events or self._cores:
            return None
        report = self._reports[0]
        report.gaps += self._unread()
        return report

    def samples(self) -> list[Snapshot]:
        parts = [*snapshots_of(self._reports), *self._cores, *snapshots(self._job)]
        nothing = [] if parts or self._events else [NOTHING_FOUND]
        gaps = [*self._unread(), *self._gaps[:_PROBLEMS_SHOWN], *nothing]
        return merge([*parts, Snapshot("text", events=self._events, gaps=gaps)])

    def _read_file(self, path: str, name: str) -> None:
        rank, host = place_of_file(path)
        origin = Line("", rank, host, source=name)
        with inputs.opened(path) as file:
            rest = inputs.chunks(file)
            first = next(rest, b"")
            kind, chunks = kind_of(first[:HEAD].removeprefix(BOM_UTF8)), chain([first], rest)
            if kind == "core":
                self._cores.append(self._core(path))
                return
            inputs.check_size(file)
            if kind == "text":
                self._read_text(chunks, origin)
                return
            data = _whole(chunks).removeprefix(BOM_UTF8)
        if kind == "report":
            self._reports.append(self._read_report(data))
        elif kind == "flight-recorder":
            self._events += flight_recorder.read(data, name, rank)
        else:
            self._read_py_spy(data, origin)

    def _read_py_spy(self, data: bytes, origin: Line) -> None:
        try:
            pyspy_json.read_document(data, Collector(self._job.add, origin))
        except HangdogError:
            dumps = self._job.dumps
            self._read_text(iter([data]), origin)  # it may be several, one after another
            if self._job.dumps == dumps:
                raise

    def _core(self, path: str) -> Snapshot:
        if path != inputs.STANDARD_INPUT and os.path.isfile(path):
            with open(path, "rb") as file:
                if file.read(4) == b"\x7fELF":
                    return self._read_core(path)
        raise HangdogError("it is a core file that is packed or piped", "Give the plain file.")

    def _read_text(self, chunks: Iterator[bytes], origin: Line) -> None:
        reader = TextReader(origin, self._job)
        try:
            reader.read(chunks)
        finally:
            self._events += reader.events()
            self._gaps += reader.gaps()

    def _fail(self, name: str, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else None
        self._problems.append(f"{_shown(name)}: {reason or error}")

    def _first_problems(self) -> list[str]:
        more = len(self._problems) - _PROBLEMS_SHOWN
        return self._problems[:_PROBLEMS_SHOWN] + [f"{more} more files"] * (more > 0)

    def _unread(self) -> list[str]:
        return ["Could not read " + text.replace("\n", ". ") for text in self._first_problems()]


def _shown(path: str) -> str:
    return mask_text(os.fsencode(path).decode(errors="replace"))


def _whole(chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_DOCUMENT_BYTES:
            raise HangdogError(f"it is one document of more than {MAX_DOCUMENT_BYTES >> 30} GB")
    return bytes(data)
