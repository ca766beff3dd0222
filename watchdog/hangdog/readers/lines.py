"""One line of a dump or a log, as the readers get it."""

from msgspec import Struct


class Line(Struct, gc=False):
    text: str  # without colours, Markdown and the prefixes of launchers and loggers
    rank: int | None = None  # the global rank, from a prefix or else from the file's name
    host: str | None = None
    pid: int | None = None
    time: float | None = None  # seconds since the epoch, by the log's own clock read as UTC
    source: str | None = None  # the file's name
    number: int | None = None  # counted from 1
    prefix: str = ""  # what was taken from the front of `text`
    writer: str = ""  # the same for all lines of one process, where processes interleave
    repeats: int = 1  # how many lines this one stands for, where Ray has folded them
