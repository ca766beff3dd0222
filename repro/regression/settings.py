"""What to run, from flags and a TOML file. Both are checked in the same way, by one table."""

import argparse
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from hangdog.documents import read_toml
from hangdog.errors import HangdogError
from repro.drivers import DRIVERS
from repro.scenario import MITIGATIONS, MOST_RANKS, SCHEDULES, TRIGGERS

DEFAULT_TRIALS = 170
MOST_TRIALS = 100_000
_MOST_SECONDS = 30 * 86400
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


class Settings(Struct, frozen=True, kw_only=True):
    driver: str = "real"
    trials: int = DEFAULT_TRIALS
    triggers: tuple[str, ...] = ()
    mitigations: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    ranks: tuple[int, ...] = ()
    gpus: int | None = None
    budget: float | None = None
    timeout: float | None = None
    command: str | None = None
    probe: str | None = None
    fail_after: float | None = None


class Kind(NamedTuple):
    metavar: str
    allowed: str
    read: Callable[[str], object]  # gives None for a value that is not allowed


def _choice(names: Collection[str]) -> Kind:
    return Kind("NAME", f"one of: {', '.join(names)}", lambda text: text if text in names else None)


def _count(least: int, most: int) -> Kind:
    def read(text: str) -> int | None:
        return int(text) if re.fullmatch(r"\d{1,9}", text) and least <= int(text) <= most else None

    return Kind("N", f"a whole number from {least} to {most}", read)


def _seconds(text: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", text)
    seconds = float(match[1]) * _UNITS[match[2]] if match else 0
    return seconds if 0 < seconds <= _MOST_SECONDS else None


def _shell_command(text: str) -> str | None:
    return None if re.search("[\0\ud800-\udfff]", text) else text.strip() or None


DURATION = Kind("TIME", "a time of up to 30 days, such as 90 (seconds), 45m or 7.5h", _seconds)
_SHELL = Kind("COMMAND", "a shell command in one string of UTF-8 text", _shell_command)


class Key(NamedTuple):
    flag: str
    kind: Kind
    help: str
    many: bool = False


KEYS = {
    "driver": Key("driver", _choice(DRIVERS), f"{', '.join(DRIVERS)} (default: real)"),
    "trials": Key("trials", _count(1, MOST_TRIALS), f"for each cell (default: {DEFAULT_TRIALS})"),
    "triggers": Key("trigger", _choice((*TRIGGERS, "all")), ", ".join(TRIGGERS), True),
    "mitigations": Key("mitigation", _choice((*MITIGATIONS, "all")), ", ".join(MITIGATIONS), True),
    "schedules": Key("schedule", _choice((*SCHEDULES, "all")), ", ".join(SCHEDULES), True),
    "ranks": Key("ranks", _count(2, MOST_RANKS), "default: one for each GPU", True),
    "gpus": Key("gpus", _count(1, MOST_RANKS), "use at most so many; with 1, the ranks share it"),
    "budget": Key("budget", DURATION, "start no trial after this long, such as 8h"),
    "timeout": Key("timeout", DURATION, "give up on a trial, as inconclusive"),
    "command": Key("command", _SHELL, "cold-start this shell command under the watchdog"),
    "probe": Key("probe", _SHELL, "a URL or shell command that succeeds once the server works"),
    "fail_after": Key("fail-after", DURATION, "when a stall of --command is a hang, as in `watch`"),
}
_SPELLINGS = {spelling: name for name, key in KEYS.items() for spelling in (name, key.flag)}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML; flags override it")
    for name, key in KEYS.items():
        parser.add_argument(
            f"--{key.flag}",
            dest=name,
            action="append" if key.many else "store",
            metavar=key.kind.metavar,
            help=key.help + "; may be repeated" * key.many,
        )


def from_options(args: argparse.Namespace) -> Settings:
    values = _from_file(args.config) if args.config else {}
    for name, key in KEYS.items():
        if (given := getattr(args, name)) is not None:
            values[name] = _checked(f"--{key.flag}", given, key)
    for name in ("probe", "fail_after"):
        if name in values and "command" not in values:
            raise HangdogError(f"{KEYS[name].flag} is set, but there is no command", "Give one.")
    if is_url(values.get("probe", "")):
        from hangdog.sidecar.options import http_url

        http_url("the probe", values["probe"])
    return Settings(**values)


def is_url(probe: str) -> bool:
    return probe.startswith(("http://", "https://"))


def to_options(settings: Settings) -> list[str]:
    """Flags that give the same settings."""
    options = []
    for name, key in KEYS.items():
        if (value := getattr(settings, name)) is not None:
            options += [f"--{key.flag}={item}" for item in (value if key.many else [value])]
    return options


def read_value(label: str, given: object, kind: Kind) -> Any:
    is_scalar = type(given) is str or (type(given) in (int, float) and kind is not _SHELL)
    if is_scalar and (value := kind.read(str(given))) is not None:
        return value
    # A command may hold a secret, and cron mails our errors.
    shown = f"this {type(given).__name__}" if kind is _SHELL and given else repr(given)
    raise HangdogError(f"{label} cannot be {shown}", f"Use {kind.allowed}.")


def _checked(label: str, given: object, key: Key) -> Any:
    if not key.many:
        return read_value(label, given, key.kind)
    items = given if isinstance(given, list) and given else [given]
    return tuple(dict.fromkeys(read_value(label, item, key.kind) for item in items))


def _from_file(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    example = 'Lines look like: triggers = ["lazy-load", "free"]'
    for spelling, given in read_toml(path, example).items():
        if (name := _SPELLINGS.get(spelling)) is None:
            raise HangdogError(
                f"{path}: unknown key {spelling!r}",
                f"The keys, all at the top level, are: {', '.join(KEYS)}.",
            )
        if name in values:
            raise HangdogError(f"{path}: {name} is also set as {KEYS[name].flag}", "Keep one.")
        values[name] = _checked(f"{path}: {spelling}", given, KEYS[name])
    return values
