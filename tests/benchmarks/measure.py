"""What every benchmark shares: timing a command, and one line of results."""

import statistics
import subprocess
import time
from typing import NamedTuple


class Row(NamedTuple):
    case: str
    measured: str
    target: str = ""
    met: bool | None = None


def wall_seconds(command, **options):
    """One run of a command, with its output thrown away. Exit code 1 is a verdict, not a fault."""
    start = time.perf_counter()
    result = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    )
    elapsed = time.perf_counter() - start
    assert result.returncode in (0, 1), f"{command}: {result.stderr.decode()}"
    return elapsed


def side_by_side(commands, runs=7):
    """Median seconds of each named command. They take turns, so that drift hits all alike."""
    rounds = [{name: wall_seconds(c) for name, c in commands.items()} for _ in range(runs + 1)]
    return {name: statistics.median(r[name] for r in rounds[1:]) for name in commands}


def peak_megabytes(command):
    """The largest resident size of the command or any one of its children."""
    # A child inherits its parent's peak, so a small process has to stand between us.
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    return int(result.stderr.split()[-1]) / 1024
