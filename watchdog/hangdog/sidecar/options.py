"""The options that `watch` and `run` share."""

import argparse
import math
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hangdog.errors import HangdogError
from hangdog.sidecar import profiles
from hangdog.sidecar.settings import Limits, Settings

DEFAULT_LISTEN = ("127.0.0.1", 9747)
DEFAULT_OUT = "hangdog-incidents"
_MEGABYTES = 256
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.01, 10 * 365 * 86400


@dataclass(frozen=True)
class Options:
    settings: Settings
    out: str
    most_bytes: int
    listen: tuple[str, int] | None  # None: the default, or any free port if that is taken
    kill: bool
    webhook: str | None = field(repr=False)


def add_options(parser: argparse.ArgumentParser) -> None:
    limits = Limits()
    add = parser.add_argument_group("limits, in seconds since the last progress").add_argument
    for name, default, text in (
        ("--stall", limits.stall, "save an incident"),
        ("--fail-after", limits.fail_after, "turn /healthz to 503"),
        ("--startup-timeout", limits.startup_timeout, "the same, until the server has answered"),
    ):
        text += " (default %(default)g)"
        add(name, type=_seconds, default=default, metavar="SECONDS", help=text)

    add = parser.add_argument_group("what to do").add_argument
    add("--out", metavar="DIR", help=f"where incidents go (default ./{DEFAULT_OUT})")
    text = "the most that they take together (default %(default)s)"
    add("--max-size", type=_megabytes, default=_MEGABYTES, metavar="MB", help=text)
    text = "for /healthz, /livez and /metrics (default {}:{})".format(*DEFAULT_LISTEN)
    add("--listen", type=_address, metavar="HOST:PORT", help=text)
    text = "kill sends SIGKILL once the evidence is on disk (default report)"
    add("--on-hang", choices=("report", "kill"), default="report", help=text)
    add("--webhook", metavar="URL", help="POST each hang here (better: HANGDOG_WEBHOOK)")

    add = parser.add_argument_group("more signals").add_argument
    add("--metrics-url", metavar="URL", help="the server's metrics, if they are not found")
    text = "describes another server, in TOML; may be repeated"
    add("--profile", action="append", default=[], metavar="FILE", help=text)
    add("--log", metavar="FILE", help="the server's log, for its phases and errors")
    text = "ask the server for one token while it is quiet (key: HANGDOG_API_KEY)"
    add("--canary", action="store_true", help=text)
    add("--canary-url", metavar="URL", help="the same, at this OpenAI-compatible address")
    add("--heartbeat", metavar="FILE", help="a file that the server touches as it works")
    text = "in a stall, ask NCCL's RAS service too; such queries have crashed jobs"
    add("--nccl-ras", action="store_true", help=text)


def read_options(args: argparse.Namespace) -> Options:
    key = os.environ.get("HANGDOG_API_KEY", "").strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise HangdogError("HANGDOG_API_KEY holds characters that no HTTP header can")
    settings = Settings(
        limits=Limits(args.stall, args.fail_after, args.startup_timeout),
        profiles=tuple(profile for path in args.profile for profile in profiles.load(path)),
        metrics_url=http_url("--metrics-url", args.metrics_url),
        canary=args.canary or bool(args.canary_url),
        canary_url=http_url("--canary-url", args.canary_url),
        api_key=key or None,
        log=args.log,
        heartbeat=args.heartbeat,
        nccl_ras=args.nccl_ras,
    )
    return Options(
        settings,
        out=args.out or DEFAULT_OUT,
        most_bytes=int(args.max_size * 2**20),
        listen=args.listen,
        kill=args.on_hang == "kill",
        webhook=http_url(
            "the webhook", args.webhook or os.environ.get("HANGDOG_WEBHOOK", "").strip()
        ),
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds(text: str) -> float:
    if not _SHORTEST_SECONDS <= _number(text) <= _LONGEST_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is no number of seconds from {_SHORTEST_SECONDS} up"
        )
    return float(text)


def _megabytes(text: str) -> float:
    if not 0 < _number(text) < 2**40:
        raise argparse.ArgumentTypeError(f"{text!r} is no number of megabytes above zero")
    return float(text)


def _address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]*)):(\d{1,5})", text, re.ASCII)
    if not found or int(found[3]) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT, such as 0.0.0.0:9747")
    return found[1] or found[2] or "0.0.0.0", int(found[3])


def http_url(what: str, text: str | None) -> str | None:
    """The error never quotes it: it may hold a secret."""
    if not text:
        return None
    try:
        parts = urlsplit(text)
        plain = re.fullmatch(r"[!-~]+", text)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            parts.hostname.encode("idna")
            return text
    except ValueError:
        pass
    raise HangdogError(f"{what} is no HTTP URL", "Write it as http://HOST:PORT/PATH.")
