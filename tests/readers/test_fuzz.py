"""No input crashes a reader or the diagnosis behind it, and none takes quadratic time."""

import ast
import contextlib
import os
import time
from random import Random

import pytest

from hangdog.errors import HangdogError
from hangdog.readers.logs import KEYWORDS
from hangdog.render.stored import from_json, to_json
from hangdog.render.text import to_text
from tests.readers import forms
from tests.readers.support import FIXTURES, analyze
from tests.support import ROOT


def _log_samples():
    """The log lines that the log readers' tests quote, a few together."""
    sources = [*FIXTURES.parent.glob("logs/*.py"), *ROOT.glob("tests/diagnosis/logs/*.py")]
    nodes = (node for path in sorted(sources) for node in ast.walk(ast.parse(path.read_text())))
    strings = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    lines = [text for text in strings if any(word in text for word in KEYWORDS)]
    return ["\n".join(lines[i : i + 12]).encode(errors="replace") for i in range(0, len(lines), 12)]


ROUNDS = int(os.environ.get("HANGDOG_FUZZ_ROUNDS", "100"))
SAMPLES = [
    *(path.read_bytes() for path in sorted(FIXTURES.iterdir())),
    *_log_samples(),
]
PIECES = [
    *(word.encode() for word in (*KEYWORDS, *forms.PAGERS, forms.BAR)),
    *(prefix.format(rank=1).encode() for prefix in forms.PREFIXES.values()),
    *(bytes([byte]) for byte in b"\n\r\0\xff\x1b()[]{}<>\"'`#:,= "),
    *(b"9" * 30, b"0x", b"-1", "٣²".encode(), b"\n(gdb) up\n", b"\nrank 3:\n", b'\n{"log":'),
]


def mutated(random):
    data = bytearray(b"\n".join(random.sample(SAMPLES, random.randint(1, 3))))
    for _ in range(random.randint(1, 60)):
        start, other = (random.randrange(len(data) + 1) for _ in range(2))
        new = random.choice([b"", random.choice(PIECES), data[other : other + 300]])
        data[start : start + random.choice([0, 0, 1, 9, 200])] = new
    return bytes(data)


def test_mutated_dumps_and_logs():
    for seed in range(ROUNDS):
        random = Random(seed)
        with contextlib.suppress(HangdogError):
            report = analyze(*(mutated(random) for _ in range(random.randint(1, 2))))
            assert len({thread.id for thread in report.threads}) == len(report.threads), seed
            assert to_text(from_json(to_json(report)), all_threads=True), seed


def cpu_seconds(text):
    start = time.process_time()
    analyze(text)
    return time.process_time() - start


OPENINGS = [
    *("#1 0x1 in ", "#1 0x1 ", "frame #1: 0x1 a`", "Thread 1 (idle)\n", "Process 1: "),
    *('(C) File "a", line 1, in ', "(gdb) p ", "Traceback for thread 1 (", "[rank0]: "),
]


@pytest.mark.parametrize("opening", OPENINGS)
def test_no_long_line_takes_quadratic_time(opening):
    """Sixteen times the length may cost sixteen times as much, but nowhere near 256 times."""
    for unit in (" ", "(", " (a", "[", "`", ">", '"', "0", "a.so", ") from ", "%|", "\\", "key="):
        short, long = (opening + unit * (size // len(unit)) + ")\n" for size in (3_000, 48_000))
        assert cpu_seconds(long) < 0.1 + 4 * 16 * cpu_seconds(short), unit
