"""Runs the nightly commands as users do, and makes up runs for the statistics to work on."""

import io
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import msgspec

from repro.machine import Gpu, Library, Machine
from repro.nightly import main
from repro.regression.matrix import plan_cells
from repro.regression.model import Manifest, Record
from repro.regression.settings import Settings
from repro.regression.tally import Run, Tally

NIGHTLY = [sys.executable, "-m", "repro.nightly"]
FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
DEFAULT_CELLS, _ = plan_cells(Settings(), gpus=4)
BARE, CURED = "lazy-load/none/forced/4", "lazy-load/barrier/forced/4"
CELLS = {cell.name: cell for cell in DEFAULT_CELLS}
NOW = 1_700_000_000


def nightly(*arguments, code=0, **variables):
    """In this process, which saves the imports, unless it needs an environment of its own."""
    words = list(map(str, arguments))
    if variables:
        environment = {**os.environ, **variables}
        result = subprocess.run(NIGHTLY + words, env=environment, capture_output=True, text=True)
    else:
        with (
            redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out,
            redirect_stderr(io.StringIO()) as err,
        ):
            ended = main(words)
        result = subprocess.CompletedProcess(
            words, ended, out.buffer.getvalue().decode(), err.getvalue()
        )
    assert result.returncode == code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def run_command(out, command, *options, trials=1, code=0, **variables):
    arguments = ("run", "--out", out, "--trials", trials, "--command", command, *options)
    return nightly(*arguments, code=code, **variables)


def records(folder):
    return [json.loads(line) for line in (folder / "trials.jsonl").read_text().splitlines()]


def manifest(folder):
    return json.loads((folder / "nightly.json").read_text())


def edit_manifest(folder, **changes):
    (folder / "nightly.json").write_text(json.dumps(manifest(folder) | changes))


def everything_in(folder):
    return "\n".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def made_up_manifest(names, trials, version="535.54.03", driver="real", night=0, **fields):
    machine = Machine(
        name=driver,
        simulated=driver != "real",
        version=version,
        cuda=Library("12.2", f"build-of-{version}"),
        cublas=Library("12.2.5", "b1a5"),
        nccl=Library("2.18.5", "4cc1"),
        loading="lazy",
        gpus=(Gpu("Made-up GPU", "GPU-0", "9.0", 1 << 30),) * 4,
        kernel="6.1.0",
        glibc="2.36",
    )
    started = NOW + night * 86400
    return Manifest(
        id=os.urandom(8).hex(),
        hangdog="0.1.0",
        driver=driver,
        machine=machine,
        kernel=machine.kernel,
        glibc=machine.glibc,
        cells=[CELLS[name] for name in names],
        trials=trials,
        started=started,
        **{"ended": started + 3600, "ending": "complete", **fields},
    )


def made_up_run(counts, trials=170, **fields):
    """`counts` has each cell's hangs, or its outcomes other than clean."""
    tallies = {}
    for name, count in counts.items():
        outcomes = Counter(count if isinstance(count, dict) else {"hang": count})
        outcomes["clean"] = outcomes.get("clean", trials - outcomes.total())
        tallies[name] = Tally(CELLS[name], outcomes)
    return Run(Path(), made_up_manifest(counts, trials, **fields), tallies)


def store(folder, run):
    """Writes a made-up run. Its hangs borrow the report of the recorded one."""
    (report,) = (FORMAT_1 / "hangs").iterdir()
    lines = [
        Record(
            cell=name,
            number=number,
            at=run.manifest.started + number,
            outcome=outcome,
            signature=report.name if outcome == "hang" else None,
            numeric_error=0.004995447117835283,
            loading="lazy",
            startup=2 + len(name) / 10 + number % 7 / 100,
            first_iteration=0.1416763,
            iteration=0.001 + len(name) / 1e5,
            total=9.9164954,
        )
        for name, tally in run.tallies.items()
        for number, outcome in enumerate(tally.outcomes.elements(), 1)
    ]
    shutil.copytree(report, folder / "hangs" / report.name)
    (folder / "nightly.json").write_bytes(msgspec.json.encode(run.manifest))
    (folder / "trials.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(lines))
    return folder
