"""The options, output and exit code that `dump` and `analyze` share."""

from __future__ import annotations

import argparse

from hangdog.files import write_stdout

# Not imported at run time: `dump` starts py-spy before it loads the model.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hangdog.model.report import Report


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="save report.json, .txt and .html here")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--all-threads", action="store_true", help="print the stacks of idle threads too"
    )


def deliver(report: Report, args: argparse.Namespace) -> int:
    """Print the report, save it if asked, and give the exit code."""
    from hangdog.model.report import FAILING_STATES

    try:
        if args.json:
            from hangdog.render.stored import json_pieces

            for piece in json_pieces(report):
                write_stdout(piece)
        else:
            from hangdog.render.text import to_text

            write_stdout(to_text(report, all_threads=args.all_threads).encode())
    finally:
        # A closed pipe must not lose the saved copy, nor a full disk the printed one.
        if args.out:
            from hangdog.render.stored import save

            save(report, args.out)
    return int(report.state in FAILING_STATES)
