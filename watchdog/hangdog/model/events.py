"""Facts that come from logs and vendor tools."""

from msgspec import Struct


class Event(Struct):
    kind: str
    text: str = ""  # the line that said so, bounded and with secrets masked
    values: dict[str, int | float | str] = {}  # what the line's fields hold; depends on `kind`
    rank: int | None = None
    host: str | None = None
    pid: int | None = None
    time: float | None = None  # seconds since the epoch, by the log's own clock
    source: str | None = None
    line: int | None = None
    count: int = 1  # repeats folded into this one
