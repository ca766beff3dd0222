"""`hangdog watch`: watches a running server, or waits for one."""

import argparse
import errno
import re
import signal
import sys

from hangdog.capture import access
from hangdog.capture.arch import require_supported
from hangdog.errors import HangdogError
from hangdog.files import private_folder
from hangdog.sidecar.journal import Journal
from hangdog.sidecar.options import add_options, read_options
from hangdog.sidecar.service import Service, open_listener
from hangdog.sidecar.targets import Targets


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a process, taken with its descendants; we exit when all are gone"
    parser.add_argument("pids", nargs="*", type=int, metavar="PID", help=text)
    text = "every process whose command line matches, now or after a restart"
    parser.add_argument("--match", type=_pattern, metavar="REGEX", help=text)
    add_options(parser)


def run(args: argparse.Namespace) -> int:
    if bool(args.pids) == bool(args.match):
        raise HangdogError("give either PIDs or --match", "Try: hangdog watch --match 'vllm serve'")
    options = read_options(args)
    require_supported()
    pids = list(map(access.process_of, args.pids))
    for pid in pids:
        access.check(pid)
    if args.out:
        _prepare(args.out)
    try:
        listener = open_listener(options)
    except (OSError, UnicodeError) as error:
        raise HangdogError(f"cannot listen: {error}", "Choose another --listen.") from None
    service = Service(Targets(pids, args.match), options, Journal(sys.stdout.fileno()))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    service.run(listener)
    return 0


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None
    if pattern.search(""):
        raise argparse.ArgumentTypeError("it matches every process")
    return pattern


def _prepare(folder: str) -> None:
    """A wrong path should show now, and not in a hang. A full disk may be empty by then."""
    try:
        private_folder(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise HangdogError(
                f"cannot use {folder}: {error.strerror}", "Choose another --out."
            ) from None
