"""The two ways to describe a log format: a Rule for one line, a Follower for several.

A pattern asks for the fields that the program prints, not only its words, so that prose about a
fault matches nothing. Every repeat in it is bounded, so that matching takes linear time.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from typing import ClassVar

from hangdog.model.events import Event, Kind, Values
from hangdog.readers.lines import Line

EXCERPT = 400
SHOWN = 300  # of an excerpt, once it is masked
_LEAD = 160  # how far before a match its own record may start
_ABOUT_OTHERS = ("exit", "xid", "launch-count", "peer-silent")  # never about their writer
_STAMP = r"(\d{4})-(\d\d)-(\d\d)[ T_-](\d\d):(\d\d):(\d\d)(?:[.,](\d{1,9}))?"
_NEXT_RECORD = rf" \[?{_STAMP}| \[(?:ERROR|WARNING|INFO)\] "
_QUOTE_IN_PROSE = r"[a-z] ['\"`\u2018\u201c]"

# Compiled on first use: most logs need few of the patterns.
compiled: Callable[[str], re.Pattern[str]] = functools.cache(
    functools.partial(re.compile, flags=re.ASCII)
)


class Rule:
    """Each match of `pattern`, on a line with one of the keywords, is an event.

    Named groups and `fixed` become its values, which `refine` may rewrite. Groups named `rank`,
    `host` and `pid` say whom the event is about.
    """

    def __init__(
        self,
        kind: Kind,
        keywords: str | tuple[str, ...],
        pattern: str,
        refine: Callable[[Values], None] | None = None,
        /,
        **fixed: int | str,
    ) -> None:
        self.kind = kind
        self.keywords = (keywords,) if isinstance(keywords, str) else keywords
        self.pattern = pattern
        self.refine = refine
        self.fixed = fixed

    def read(self, line: Line) -> Iterator[Event]:
        for match in compiled(self.pattern).finditer(line.text):
            if compiled(_QUOTE_IN_PROSE).fullmatch(line.text, match.start() - 3, match.start()):
                continue  # as in: the message "..." means
            values = {**self.fixed, **values_of(match)}
            if self.refine:
                self.refine(values)
            yield event_at(line, self.kind, values, *match.span())


class Follower:
    """Reads a format that spans lines: it gets those with a keyword, and more while it asks."""

    KEYWORDS: ClassVar[tuple[str, ...]] = ()
    MAX_WRITERS = 8192  # how many interleaved processes it may keep track of
    lines_wanted = 0  # counted down by the reader

    def read(self, line: Line) -> Iterable[Event]:
        raise NotImplementedError


def values_of(match: re.Match[str]) -> Values:
    """The named groups that took part, with numbers as numbers."""
    return {name: _typed(text) for name, text in match.groupdict().items() if text is not None}


def fields(pattern: str, text: str) -> Values | None:
    match = compiled(pattern).search(text)
    return values_of(match) if match else None


def event_at(line: Line, kind: Kind, values: Values, column: int = 0, end: int = 0) -> Event:
    """An event of this line, by or about the process that `values` names, else its writer."""
    stamp = _last_stamp(line.text, column)
    start = 0 if column < _LEAD else stamp.start() if stamp else column
    if end - start > SHOWN:
        start = column
    if "[rank" in line.text:  # ranks that write at once share a line
        prefixes = compiled(r"\[rank(\d{1,7})\]:").findall(
            line.text, max(0, column - _LEAD), column
        )
        values = {"rank": int(prefixes[-1]), **values} if prefixes else values
    several = start or (stamp and compiled(_STAMP).search(line.text, stamp.end()))
    following = several and end and compiled(_NEXT_RECORD).search(line.text, end, start + EXCERPT)
    own = kind not in _ABOUT_OTHERS
    rank, host, pid = (values.pop(name, None) for name in ("rank", "host", "pid"))
    return Event(
        kind,
        line.text[start : following.start() if following else start + EXCERPT].strip(" \t|"),
        values,
        rank=rank if isinstance(rank, int) and rank >= 0 else line.rank if own else None,
        host=line.host if host is None else str(host),
        pid=pid if isinstance(pid, int) else line.pid if own else None,
        time=_seconds(stamp) if stamp and (several or line.time is None) else line.time,
        source=line.source,
        line=line.number,
        count=line.repeats,
    )


def _typed(text: str) -> int | float | str:
    if not compiled(r"-?\d{1,19}(?:\.\d{1,19})?").fullmatch(text):
        return text
    return float(text) if "." in text else int(text)


def _last_stamp(text: str, column: int) -> re.Match[str] | None:
    """A paste can hold many records on one line, each with a time of its own."""
    stamps = list(compiled(_STAMP).finditer(text, max(0, column - _LEAD), max(column, 64)))
    return stamps[-1] if stamps else None


def _seconds(stamp: re.Match[str]) -> float | None:
    year, month, day, hour, minute, second = map(int, stamp.groups()[:6])
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
        return moment.timestamp() + float(f"0.{stamp[7] or 0}")
    except ValueError:
        return None
