"""`hangdog analyze`: a diagnosis from whatever evidence is left."""

import argparse
import os
import sys

from hangdog.commands.output import add_output_options, deliver
from hangdog.diagnosis.engine import diagnose
from hangdog.model.snapshot import Snapshot
from hangdog.readers.evidence import Evidence
from hangdog.readers.inputs import STANDARD_INPUT
from hangdog.render.stored import from_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a dump, log, core file or saved report, or a folder of them; - is standard input",
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    if STANDARD_INPUT in args.paths and os.isatty(0):
        print("Paste the text, then press Ctrl-D on a line of its own.", file=sys.stderr)
    evidence = Evidence(_read_core, from_json)
    evidence.read(args.paths)
    return deliver(evidence.only_report() or diagnose(evidence.samples()), args)


def _read_core(path: str) -> Snapshot:
    from hangdog.capture.core import read_core

    return read_core(path)
