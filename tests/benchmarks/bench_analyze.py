"""`hangdog analyze` on a paste, on gigabyte logs, and on thousands of ranks' dumps."""

import re
import tempfile
from pathlib import Path

from tests.benchmarks.measure import Row, peak_megabytes, side_by_side

FIXTURES = Path(__file__).parent.parent / "readers" / "fixtures"
GIGABYTE = 1 << 30
BARE_LOOP = "import sys\nfor line in open(sys.argv[1], errors='replace'): pass"

STEADY = (
    "(APIServer pid=71) INFO 10-30 17:32:{s:02} [loggers.py:123] Engine 0: Avg prompt throughput: "
    "{n}.0 tokens/s, Running: 3 reqs, Waiting: 0 reqs\n"
    '(APIServer pid=71) INFO:     192.0.2.8:{n} - "POST /v1/completions HTTP/1.1" 200 OK\n'
    "[rank{r}]: step {n} loss 2.{n} grad_norm 0.{n} lr 3e-4\n"
    "node1:71:93 [{r}] NCCL INFO AllReduce: opCount {n:x} count 4096 datatype 7 op 0 root 0\n"
)
SURVIVED = (
    "Traceback (most recent call last):\n"
    + '  File "/srv/app/handler.py", line 41, in handle\n    return parse(request)\n' * 8
    + "ValueError: the prompt is too long\n"
)


def _write_log(path, extra=""):
    """`extra` comes once in every 2,000 lines, and a hang comes last."""
    lines = "".join(STEADY.format(n=n, s=n % 60, r=n % 8) for n in range(500)) + extra
    with open(path, "w") as file:
        for _ in range(GIGABYTE // len(lines)):
            file.write(lines)
        file.write((FIXTURES / "launch.gdb.txt").read_text())


def _log_rows(bin, path, case):
    analyze = [bin / "hangdog", "analyze", path]
    times = side_by_side({"ours": analyze, "bare": [bin / "python", "-c", BARE_LOOP, path]}, runs=1)
    ratio, peak = times["ours"] / times["bare"], peak_megabytes(analyze)
    measured = f"{times['ours']:.1f} s, {ratio:.1f}× a bare loop over its lines"
    return [
        Row(case, measured, "10×", ratio <= 10),
        Row(f"{case}: memory", f"{peak:.0f} MB", "150 MB", peak < 150),
    ]


def _write_ranks(folder, count):
    """gdb's dumps of 9 threads each, with addresses of their own as in a real job."""
    folder.mkdir()
    text = (FIXTURES / "healthy.gdb-stripped.txt").read_text()
    for rank in range(count):
        (folder / f"rank{rank}.txt").write_text(re.sub("0x00007f..", f"0x0000{rank:04x}", text))
    return folder


def run(bin: Path) -> list[Row]:
    analyze = [bin / "hangdog", "analyze"]
    paste = side_by_side({"paste": [*analyze, FIXTURES / "launch.gdb.txt"]})["paste"]
    rows = [Row("analyze a gdb paste", f"{paste:.2f} s", "0.3 s", paste <= 0.3)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        for case, extra in (("a 1 GB log", ""), ("a 1 GB log with 6,000 tracebacks", SURVIVED)):
            _write_log(log, extra)
            rows += _log_rows(bin, log, f"analyze {case}")
        jobs = {n: [*analyze, _write_ranks(Path(folder, str(n)), n)] for n in (1024, 4096)}
        times = side_by_side(jobs, runs=1)
    growth = times[4096] / times[1024]
    measured = f"{times[4096]:.1f} s, {growth:.1f}× the time of 1,024"
    return [*rows, Row("analyze 4,096 ranks' gdb dumps", measured, "linear: under 5×", growth < 5)]
