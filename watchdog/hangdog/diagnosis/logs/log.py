"""The events of a case as the families read them, and the parts of a finding that quote them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hangdog.diagnosis.case import Case
from hangdog.model.events import Event, Kind
from hangdog.model.report import Finding
from hangdog.model.threads import Thread

MAX_SIZE = 1 << 20  # of a group
MOST_QUOTED = 3
MOST_LISTED = 6


class Log:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.findings: list[Finding] = []  # from the families of this package that have run
        self._ready = last_by_source(e for e in case.events if e.kind == "ready")
        # A running server's log may still hold the troubles of an earlier run.
        live = case.snapshot.source == "live"
        self.events = [e for e in case.events if not (live and self.recovered(e))]
        self._of: defaultdict[Kind, list[Event]] = defaultdict(list)
        for event in self.events:
            self._of[event.kind].append(event)
        sizes = [event.integer("size") or 0 for event in self.of("communicator")]
        self.job_size = max((size for size in sizes if size <= MAX_SIZE), default=None)
        # The job has at least so many ranks.
        self.ranks_seen = max(ranks_of([*self.events, *case.threads.values()]), default=-1) + 1

    def of(self, *kinds: Kind) -> list[Event]:
        return [event for kind in kinds for event in self._of.get(kind, ())]

    def recovered(self, event: Event) -> bool:
        """Whether the same log shows work after this."""
        ready = self._ready.get(event.source)
        return ready is not None and (event.line or 0) < (ready.line or 0)

    def failed(self) -> bool:
        """Whether a failure has been found already. Other errors are then its echoes."""
        return any(finding.state in ("failed", "deadlock") for finding in self.findings)


def last_by_source(events: Iterable[Event]) -> dict[str | None, Event]:
    return {event.source: event for event in sorted(events, key=lambda event: event.line or 0)}


def earlier(first: Event, second: Event) -> bool:
    """Whether `first` is known to have come before `second`."""
    if first.time is not None and second.time is not None and abs(first.time - second.time) >= 1:
        return first.time < second.time
    return first.source == second.source and (first.line or 0) < (second.line or 0)


def earliest(events: Sequence[Event]) -> Event:
    first = events[0]
    for event in events:
        if earlier(event, first):
            first = event
    return first


def ranks_of(events: Iterable[Event | Thread]) -> list[int]:
    return sorted({event.rank for event in events if event.rank is not None})


def repeats(events: Iterable[Event]) -> int:
    return sum(event.count for event in events)


def quoted(events: Iterable[Event], most: int = MOST_QUOTED) -> list[str]:
    """The first few different lines, each with its place."""
    lines: dict[str, str] = {}
    for event in events:
        if len(lines) == most:
            break
        if any(text.startswith(event.text) for text in lines):
            continue
        place = ":".join(str(part) for part in (event.source, event.line) if part)
        lines[event.text] = f"{place}: {event.text}" if place else event.text
    return list(lines.values())


def listed(phrases: Iterable[str], separator: str = ", ") -> str:
    distinct = list(dict.fromkeys(phrases))
    rest = len(distinct) - MOST_LISTED
    return separator.join(distinct[:MOST_LISTED]) + f" and {rest} more" * (rest > 0)


def on_host(event: Event) -> str:
    return f" on {event.host}" if event.host else ""


def rate(event: Event) -> float | None:
    """How fast a count has risen, in units a second."""
    done, before = event.number("done"), event.number("first_done")
    began = event.number("first_time")
    if done is None or before is None or began is None or event.time is None:
        return None
    return (done - before) / (event.time - began) if event.time > began and done > before else None


def seconds_left(event: Event) -> float | None:
    """The log's own estimate, else what is left at the rate so far."""
    speed, done, total = rate(event), event.number("done"), event.number("total")
    if (stated := event.number("seconds_left")) is not None:
        return stated
    return max(0, total - done) / speed if speed and done is not None and total else None


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
