"""What Ascend's hccn_tool prints about a device's network, with or without the commands."""

from collections.abc import Iterator

from hangdog.model.events import Event, Kind, Values
from hangdog.readers.lines import Line
from hangdog.readers.logs.rules import Follower, compiled, event_at, fields, values_of

_ADDRESS = r"[0-9A-Fa-f.:xX*]{2,45}"
_PROMPT = r"^(?:\(\S{1,40}\) )?\[?[\w-]{1,32}@(?P<host>[\w.-]{1,64})[ :]"
_PING = rf"\bdevice (?P<device>\d{{1,3}}) PING (?P<peer>{_ADDRESS})"
# The counts decide, since "100.00% packet loss" contains "0.00% packet loss".
_LOSS = (
    r"\b(?P<sent>\d{1,9}) packets transmitted, (?P<received>\d{1,9}) received, "
    r"\d{1,3}(?P<decimals>\.\d\d)?% packets? loss"
)
_ANSWERS: tuple[tuple[Kind, str], ...] = (
    ("hccn-address", rf"^\s{{0,16}}(?:ipaddr|ipv6_address): ?(?P<address>{_ADDRESS})"),
    ("hccn-address", r"^\s{0,16}Get ipconf failed(?P<address>)"),
    ("hccn-link", r"^\s{0,16}link status: ?(?P<status>UP|DOWN)\b"),
    ("hccn-health", r"^\s{0,16}net health status: ?(?P<status>[A-Z][\w ]{0,40})"),
    (
        "hccn-tls",
        r"(?:\b(?:dev_id: ?|device )(?P<device>\d{1,3}), )?tls switch\[(?P<switch>[01])\]",
    ),
)


class Session(Follower):
    KEYWORDS = (
        "hccn_tool",
        "ipaddr:",
        "ipv6_address:",
        "Get ipconf failed",
        "link status:",
        "net health status:",
        "tls switch[",
        " PING ",
        "packets transmitted",
    )

    def __init__(self) -> None:
        self._host: Values = {}  # from the shell's prompt
        self._asked: Values = {}  # the device and the peer of the last command

    def read(self, line: Line) -> Iterator[Event]:
        text = line.text
        if "hccn_tool" in text:
            self._host = fields(_PROMPT, text) or {}
            self._asked = fields(r" -i (?P<device>\d{1,3})\b", text) or {}
            if " -ping " in text:
                self._asked |= fields(rf"address (?P<peer>{_ADDRESS})", text) or {}
            if " -tls -s enable" in text:
                yield event_at(line, "hccn-tls-set", {**self._host})
        if " PING " in text:
            self._asked = fields(_PING, text) or {}
        if loss := fields(_LOSS, text):
            # The system's own ping prints the same line, but never two decimals.
            if loss.pop("decimals", None) or "peer" in self._asked:
                yield event_at(line, "hccn-ping", self._host | self._asked | loss)
            self._asked = {}
        for kind, pattern in _ANSWERS:
            for match in compiled(pattern).finditer(text):
                values = self._host | self._asked | values_of(match)
                values.pop("peer", None)
                yield event_at(line, kind, values, match.start())
