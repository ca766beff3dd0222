"""The status that NCCL's RAS service gives, as text and as JSON.

Its ranks are those of a communicator, and its counts are of launches.
"""

from collections import Counter
from collections.abc import Iterator

from hangdog.model.events import Event, Kind, Values
from hangdog.readers.lines import Line
from hangdog.readers.logs.rules import Follower, compiled, event_at, fields, values_of

_PATIENCE = 12  # lines without a field of ours that end a report

_JOB = r"^(?: {0,12}\d{1,7} ){4} {0,12}(?P<size>\d{1,7})$"
_HEADING = r"#\d{1,9}-\d{1,9} \((?P<group>[0-9a-f]{1,16})\) (?P<section>[A-Z]{5,10})"
_COUNTS_OF = r"Communicator ranks have different (?:(?P<op>\w{1,20}) operation counts|status)"
_LAUNCHED = (
    r"(?:(?P<members>\d{1,9}) ranks have|Rank (?P<member>\d{1,9}) has) "
    r"(?:launched up to operation (?P<launched>\d{1,19})|not launched any operations)"
)
_MEMBER = r"Rank (?P<member>\d{1,9}) -- "
_MANAGED = r"by process (?P<pid>\d{1,9}) on node (?P<host>\S{1,255})"
_PROCESS = r"Process (?P<pid>\d{1,9}) on node (?P<host>\S{1,255}) managing GPU"
_MISSING = r"The missing ranks?: (?P<ranks>[\d, ]{1,2000})"


class Text(Follower):
    KEYWORDS = (
        "Job summary",
        ") MISMATCH",
        ") INCOMPLETE",
        "Missing communicator data from",
        "considered dead (unreachable via the RAS",
        "Communicator ranks have different",
    )

    def __init__(self) -> None:
        self._query = 0
        self._compared: set[object] = set()  # the groups and operations of this query
        self._group: Values = {}
        self._listing: Values | None = None  # what the ranks listed next have in common
        self._dead = 0

    def read(self, line: Line) -> Iterator[Event]:
        for event in self._read(line):
            event.values["query"] = self._query
            yield event

    def _read(self, line: Line) -> Iterator[Event]:
        text = line.text
        wanted, self.lines_wanted = self.lines_wanted, _PATIENCE
        if text.strip() == "Job summary":
            self._next_query()
        elif found := fields(_JOB, text):
            yield event_at(line, "ras-status", found)
        elif match := compiled(_HEADING).search(text):
            self._group, self._listing = {"group": match["group"]}, None
        elif "Missing communicator data from" in text or "considered dead" in text:
            self._listing = {}
            self._dead = int("dead" in text)
        elif (found := fields(_COUNTS_OF, text)) is not None:
            self._group.pop("op", None)
            self._group |= found
            self._listing = None
            if (compared := tuple(self._group.values())) in self._compared:
                self._next_query()  # a paste of two, without their headings
            if len(self._compared) < self.MAX_WRITERS:
                self._compared.add(compared)
        elif found := fields(_LAUNCHED, text):
            values = {**self._group, "launched": 0, **found}
            self._listing = {**self._group, "launched": values["launched"]}
            yield event_at(line, "launch-count", values | (fields(_MANAGED, text) or {}))
        elif self._listing is not None and (events := self._listed(line, self._listing)):
            yield from events
        else:
            self.lines_wanted = wanted

    def _next_query(self) -> None:
        self._query += 1
        self._compared.clear()

    def _listed(self, line: Line, common: Values) -> list[Event]:
        if found := fields(_MEMBER, line.text):
            found |= fields(_MANAGED, line.text) or {}
            kind: Kind = "launch-count" if common else "peer-silent"
            return [event_at(line, kind, (common or self._group) | found)]
        if found := fields(_PROCESS, line.text):
            return [event_at(line, "peer-silent", found | {"dead": self._dead})]
        ranks = compiled(r"\d{1,9}").findall(str(fields(_MISSING, line.text) or ""))
        return [event_at(line, "peer-silent", self._group | {"member": int(r)}) for r in ranks]


_PAIR = r'"(?P<key>\w{1,40})": ?(?:"(?P<text>[^"]{0,255})"|(?P<value>\w{1,20}))?|\}'
_IDENTITY = {"rank": "member", "host": "host", "pid": "pid"}
_MAX_COUNTS = 200_000


class Json(Follower):
    """Read as a stream of keys, since 2.28.9 can omit a comma and a paste can be cut anywhere.

    Only the operations whose counts differ become events, when their communicator ends.
    """

    KEYWORDS = ('"communicators":', '"secondary_hash":', '"collective_counts":')

    def __init__(self) -> None:
        self._query = 0
        self._group = ""
        self._member: Values = {}
        self._counting = False
        self._counts: list[tuple[Values, str, int]] = []

    def read(self, line: Line) -> Iterator[Event]:
        for match in compiled(_PAIR).finditer(line.text):
            self.lines_wanted = _PATIENCE
            key, value = match["key"], values_of(match).get("value", match["text"] or "")
            if key in ("hash", "missing_ranks", "ras"):
                yield from self._differences(line)
            if key == "communicators":
                self._query += 1
            elif key == "size" and isinstance(value, int):
                yield event_at(line, "ras-status", {"query": self._query, "size": value})
            elif key in ("hash", "secondary_hash"):
                self._group = str(value) if key == "hash" else f"{self._group}:{value}"
            elif key in _IDENTITY:
                self._member = ({} if key == "rank" else self._member) | {_IDENTITY[key]: value}
            elif key in ("unresponsive", "considered_dead") and value == "true":
                values = self._about(self._member) | {"dead": int(key != "unresponsive")}
                yield event_at(line, "peer-silent", values, match.start())
            elif key in ("collective_counts", None):
                self._counting = key is not None
            elif self._counting and isinstance(value, int) and len(self._counts) < _MAX_COUNTS:
                self._counts.append((self._member, key, value))

    def _about(self, member: Values) -> Values:
        return member | {"query": self._query, "group": self._group}

    def _differences(self, line: Line) -> Iterator[Event]:
        counts, self._counts = self._counts, []
        different = Counter(op for op, _ in {(op, launched) for _, op, launched in counts})
        for member, op, launched in counts:
            if different[op] > 1:
                values: Values = {**self._about(member), "op": op, "launched": launched}
                event = event_at(line, "launch-count", values)
                event.text = f"{self._group}: rank {member.get('member')} launched {launched} {op}"
                yield event
