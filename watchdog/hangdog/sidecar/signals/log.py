"""The server's log: which long step it is in, whether that advances, and what went wrong."""

import os
import time
from collections.abc import Hashable, Iterator

from hangdog.diagnosis.logs.log import seconds_left
from hangdog.model.events import Event
from hangdog.readers.logs import KEYWORDS, LogReader
from hangdog.readers.prefixes import parse_line
from hangdog.sidecar.journal import LINE_START
from hangdog.sidecar.signals.tail import Tail
from hangdog.sidecar.suspicion import NEVER, Observation, Phase, Progress, Suspicion

_PHASES = ("phase", "shuffle-buffer")
# With these the program itself says that it waits in vain.
_ALARMS = ("collective-timeout", "watchdog-stuck", "engine-waiting", "engine-timeout", "build-lock")
_LAST_LINES = 4  # of each tick's, read even without a keyword: they may show work
_MOST_LINES = 1000
_LONGEST_LINE = 4000
_MOST_EVENTS = 500
_EPOCH = time.time() - time.monotonic()
_KEEP_SECONDS = 600.0  # a running server's log is full of troubles that it has survived


class LogSignal:
    def __init__(self, path: str, stall: float) -> None:
        self.tail = Tail(path)
        self._stall = stall
        self._reader = LogReader()
        self._number = 0
        self._events: list[tuple[float, Event]] = []  # each with when it was last written
        self._places: dict[Hashable, Hashable] = {}
        self._phase: tuple[float, Event] | None = None
        self._progress = Progress()
        self._is_backlog = True

    def sense(self, now: float, seen: Observation, counts_work: bool) -> None:
        """`counts_work` is whether lines such as "loss: 0.3" are the best sign of progress."""
        if text := self.tail.read():
            self._read(now, text, counts_work)
        self._is_backlog = False
        if self._phase and seen.progress.at > self._phase[0]:
            self._phase = None  # it serves, whatever the log has left unsaid
        oldest = max(now - _KEEP_SECONDS, seen.progress.at - 2 * self._stall)
        recent = [pair for pair in self._events if pair[0] >= oldest or pair == self._phase]
        seen.events += [event for _, event in recent]
        seen.advance(self._progress)
        if self._phase:
            at, event = self._phase
            name = event.word("name") or "filling a shuffle buffer"
            done, total = event.integer("done"), event.integer("total")
            seen.phase = Phase(name, done, total, seconds_left(event))
        for at, event in recent:
            if event.kind in _ALARMS and now - at < 2 * self._stall:
                seen.suspicions.append(Suspicion(("log", self.tail.path), at - self._stall))
                break

    def _read(self, now: float, text: str, counts_work: bool) -> None:
        first = self._number
        for raw in self._chosen(text):
            self._number += 1
            line = parse_line(raw[:_LONGEST_LINE], os.path.basename(self.tail.path), self._number)
            # When we read it, by a clock that never jumps, so that rates come out right.
            line.time = line.time if self._is_backlog else now + _EPOCH
            self._reader.feed(line)
        written = {(e.kind, e.line, e.count): at for at, e in self._events}
        events = self._reader.events()
        self._events = [(written.get((e.kind, e.line, e.count), now), e) for e in events]
        if self._is_backlog:
            self._events = [(now if e.kind in _PHASES else NEVER, e) for e in events]
        for pair in self._events:
            if (pair[1].line or 0) > first:
                self._follow(pair, counts_work)
        if len(events) > _MOST_EVENTS:
            self._reader, self._places = LogReader(), {}

    def _chosen(self, text: str) -> Iterator[str]:
        words = [word for word in KEYWORDS if word in text]
        lines = text.split("\n")
        lines = lines[-(_MOST_LINES if words else _LAST_LINES) :]
        for left, raw in zip(range(len(lines), 0, -1), lines, strict=True):
            wanted = left <= _LAST_LINES or self._reader.wants_next or any(w in raw for w in words)
            # Our own lines quote the log, and may go to the same file.
            if raw and wanted and LINE_START not in raw:
                yield raw

    def _follow(self, pair: tuple[float, Event], counts_work: bool) -> None:
        at, event = pair
        if event.kind == "ready":
            self._phase = None
            # A streamed answer is logged as 200 before its first token.
            if counts_work and "HTTP/1." not in event.text and not self._is_backlog:
                self._progress = Progress(at, "its log shows work")
        elif event.kind in _PHASES:
            self._phase = None if "finished" in event.values else pair
            # A bar is drawn again and again in the same place.
            key = event.word("name"), event.rank, event.pid
            place = [event.values.get(name) for name in ("done", "total", "stage", "finished")]
            where = tuple(place) if "done" in event.values else event.text
            if self._places.get(key) != where and not self._is_backlog:
                self._progress = Progress(at, f"its log advances: {event.text}")
            self._places[key] = where
