"""Descriptions of servers: how to know one, where its metrics are, and what they mean."""

import os
import re
from functools import cache

import msgspec

from hangdog.documents import read_toml
from hangdog.errors import HangdogError
from hangdog.sidecar.exposition import Selector

_PATH = re.compile(r"/[!-~]*")


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    command: str  # searched for in each process's command line
    port_options: tuple[str, ...] = ("--port",)  # options, or environment variables
    default_port: int | None = None
    metrics_port_options: tuple[str, ...] = ()
    default_metrics_port: int | None = None
    metrics_path: str = "/metrics"
    ready_path: str | None = None  # answers in a hang, where the metrics do not
    no_scrape: str | None = None  # a command line with which a scrape would disturb it
    pending: tuple[str, ...] = ()  # above zero while work waits or runs
    progress: tuple[str, ...] = ()  # changes as work is done
    paused: tuple[str, ...] = ()  # above zero while it was told not to work
    engine_labels: tuple[str, ...] = ()  # tell engines apart that can hang separately

    def __post_init__(self) -> None:
        for pattern in (self.command, self.no_scrape or ""):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
        for path in (self.metrics_path, self.ready_path or "/"):
            if not _PATH.fullmatch(path):
                raise ValueError(f"{path!r} is no path of a URL")
        for selector in (*self.pending, *self.progress, *self.paused):
            Selector.parse(selector)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    server: tuple[Profile, ...]


def load(path: str) -> tuple[Profile, ...]:
    remedy = 'It needs a [[server]] table with `name` and `command`: see "Other servers" in '
    remedy += "docs/watch.md."
    try:
        return msgspec.convert(read_toml(path, remedy), _File).server
    except (OSError, msgspec.ValidationError) as error:
        raise HangdogError(f"cannot use the profile {path}: {error}", remedy) from None


@cache
def built_in() -> tuple[Profile, ...]:
    return load(os.path.join(os.path.dirname(__file__), "profiles.toml"))
