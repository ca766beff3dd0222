"""The `hangdog` command: picks a subcommand and maps errors to exit codes."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from hangdog.errors import HangdogError
from hangdog.render.plain import printable

# Each is a module of `hangdog.commands` with `configure(parser)` and `run(args) -> int`.
COMMANDS = {
    "dump": "say who waits for whom in a live process",
    "analyze": "diagnose saved dumps, logs, core files and reports",
    "watch": "watch a running server and catch its hangs",
    "run": "start a server and watch it",
    "doctor": "check a machine or a process before a job",
}
_INTERNAL = ("slurm_agent",)  # run by hangdog itself, and left out of the help


def script() -> int:
    """The installed command. Starting and ending Python is most of a short run, so trim both."""
    if sys.argv[1:2] not in (["dump"], ["analyze"]):
        return main()
    gc.set_threshold(100_000)
    # msgspec loads this wherever it is installed, at a tenth of the whole run, and works without.
    sys.modules.setdefault("typing_extensions", None)  # type: ignore[arg-type]
    code = main()
    sys.stderr.flush()
    os._exit(code)  # a reader that we gave up on cannot hold us back either


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments and arguments[0] in (*COMMANDS, *_INTERNAL):
        # Only the chosen command is imported: start-up is most of a dump's time.
        name = arguments.pop(0)
        command = import_module(f"hangdog.commands.{name}")
        # Asking the terminal's width imports three compressors, so only help does it.
        fixed = partial(argparse.HelpFormatter, width=80)
        parser = argparse.ArgumentParser(
            prog=f"hangdog {name}", description=COMMANDS.get(name), formatter_class=fixed
        )
        command.configure(parser)
        parser.formatter_class = argparse.HelpFormatter
        return guarded("hangdog", lambda: command.run(parser.parse_args(arguments)))
    _overview().parse_args(arguments)  # prints help, the version or an error, and exits
    return 2


def guarded(program: str, action: Callable[[], int]) -> int:
    """Run a command. Whatever goes wrong, the exit code is never 1, which is a verdict."""
    try:
        code = action()
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Keeps the interpreter's last flush from failing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HangdogError, OSError) as error:
        lines = map(printable, str(error).split("\n"))
        print(f"{program}: " + "\n".join(lines), file=sys.stderr)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
    return 2


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        prog="hangdog", description="Find out who holds which lock in a stuck program."
    )
    parser.add_argument("--version", action="version", version=f"hangdog {version('hangdog')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
