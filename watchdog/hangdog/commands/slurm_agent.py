"""What `dump --slurm-job` runs on each node: prints a greeting, then the dump of the job's part."""

import argparse
import os
import signal
import sys

from hangdog.collect import collect
from hangdog.diagnosis.engine import diagnose
from hangdog.files import write_stdout
from hangdog.render.stored import to_json
from hangdog.slurm.node import GREETING, job_roots


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seconds", type=int)
    parser.add_argument("--samples", type=int, required=True)


def run(args: argparse.Namespace) -> int:
    signal.alarm(args.seconds)  # we end in time even if srun's machine dies
    os.write(sys.stdout.fileno(), GREETING)
    if pids := job_roots():
        write_stdout(to_json(diagnose(collect(pids, args.samples))))
    return 0
