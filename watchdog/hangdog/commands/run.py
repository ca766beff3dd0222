"""`hangdog run`: starts a server and watches it, as if we were not there."""

import argparse
from functools import partial

from hangdog.errors import HangdogError
from hangdog.sidecar.options import Options, add_options, read_options
from hangdog.sidecar.supervisor import Supervisor


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... -- COMMAND..."
    add_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the server, with its arguments")


def run(args: argparse.Namespace) -> int:
    command = args.command[args.command[:1] == ["--"] :]
    if not command:
        raise HangdogError("no command to run", "Try: hangdog run -- vllm serve MODEL")
    return Supervisor(command, partial(_watch, read_options(args))).run()


def _watch(options: Options, server: int, is_replacement: bool) -> None:
    # Imported once the server is on its way, and only in the process that watches.
    from hangdog.sidecar.parent import watch_child

    watch_child(options, server, is_replacement)
