"""Keeps one event for each thing that a log says, however often it says it."""

from collections import Counter
from collections.abc import Hashable

from msgspec.structs import replace

from hangdog.model.events import Event, Kind
from hangdog.readers.logs.rules import SHOWN
from hangdog.secrets import mask_text

# Room for every rank of a large job. A flood of one kind leaves room for the others.
MAX_OF_A_KIND = 16_384
MAX_EVENTS = 36_000
_ALWAYS_KEPT = 64

# Of a failure the first report counts. Of these states it is the latest, and the values named
# here tell one state from another.
_STATES: dict[Kind, tuple[str, ...]] = {
    "phase": ("name",),
    "shuffle-buffer": (),
    "ready": (),
    "exception": ("type", "uncaught"),  # a server survives many, and only its last can be fatal
    "engine-waiting": (),
    "build-lock": ("path",),
    "communicator": ("member", "size"),
    "store-barrier": (),
    "hccn-tls": ("device", "switch"),
    "hccn-tls-set": (),
}


class Folder:
    def __init__(self) -> None:
        self._events: dict[Hashable, Event] = {}
        self._kept: Counter[Kind] = Counter()
        self._dropped = 0
        self.processes: set[Hashable] = set()  # those that the events are by or about

    def add(self, event: Event) -> None:
        names = _STATES.get(event.kind)
        identity = event.values.items() if names is None else map(event.values.get, names)
        key = (event.kind, event.rank, event.host, event.pid, *identity)
        known = self._events.get(key)
        if known is None:
            self._admit(key, event)
        elif names is None:
            known.count += event.count
        else:
            event.count += known.count
            _carry_start(known, event)
            del self._events[key]  # so that it moves to the end
            self._events[key] = event

    def events(self) -> list[Event]:
        """Copies, in the log's order, with secrets masked."""
        events = [_masked(event) for event in self._events.values()]
        if self._dropped:
            text = "The log holds more different events than are kept: the first ones were read."
            source = events[0].source
            events.append(Event("events-dropped", text, source=source, count=self._dropped))
        return events

    def _admit(self, key: Hashable, event: Event) -> None:
        kept = self._kept[event.kind]
        if kept < _ALWAYS_KEPT or (kept < MAX_OF_A_KIND and len(self._events) < MAX_EVENTS):
            self._kept[event.kind] += 1
            self._events[key] = event
            self.processes.add((event.rank, event.host, event.pid, event.values.get("member")))
        else:
            self._dropped += 1


def _carry_start(old: Event, new: Event) -> None:
    """Remember where a count that is still rising was first seen, which gives its rate."""
    before, now = old.integer("done"), new.integer("done")
    if before is None or now is None or old.time is None or now < before:
        return
    if old.values.get("total") == new.values.get("total"):
        new.values["first_done"] = old.values.get("first_done", before)
        new.values["first_time"] = old.values.get("first_time", old.time)


def _masked(event: Event) -> Event:
    values = {k: mask_text(v) if isinstance(v, str) else v for k, v in event.values.items()}
    text = mask_text(event.text)
    return replace(event, text=text[: SHOWN - 1] + "…" if text[SHOWN:] else text, values=values)
