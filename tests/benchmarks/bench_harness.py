"""The harness on the simulator: time to a verdict, and what the supervisor adds."""

import json
import statistics
import subprocess
import tempfile

from tests.benchmarks.measure import Row, side_by_side

# Runs in the environment under test. Prints seconds for each of several trials.
TRIALS = """
import json, time
from repro import trial, watch
from repro.drivers import settle_seconds
from repro.messages import Run
from repro.process import Worker
from repro.scenario import Scenario

def unwatched(scenario):
    began = time.monotonic()
    with Worker(Run(scenario, settle_seconds("sim")), "sim", scenario.gpus) as worker:
        assert worker.wait(60)
    return time.monotonic() - began

def watched(scenario):
    result = trial.run_trial(scenario, "sim").trial
    assert result.outcome == "clean"
    return result.timings.total

def after_hanging(scenario):
    # Counted from the worker's first message, which is a little before the hang.
    marks = []
    def follow(*arguments):
        for message in watch.follow(*arguments):
            marks.append(time.monotonic())
            yield message
    trial.follow = follow
    assert trial.run_trial(scenario, "sim").trial.outcome == "hang"
    return time.monotonic() - marks[0]

clean = Scenario(mitigation="warmup")
pairs = [(unwatched(clean), watched(clean)) for _ in range(9)]
print(json.dumps([*zip(*pairs), [after_hanging(Scenario()) for _ in range(7)]]))
"""


def _row(case, seconds, target):
    return Row(case, f"{seconds:.2f} s", f"under {target:g} s", seconds < target)


def run(bin):
    tp_hang = [bin / "python", "-m", "repro.tp_hang", "--driver", "sim"]
    with tempfile.TemporaryDirectory() as elsewhere:  # so that the checkout is not what runs
        commands = {gpus: ["env", "-C", elsewhere, *tp_hang, "--gpus", gpus] for gpus in (4, 8, 1)}
        verdicts = side_by_side(commands, runs=5)
        output = subprocess.check_output([bin / "python", "-c", TRIALS], cwd=elsewhere)
    unwatched, watched, hung = map(statistics.median, json.loads(output))
    return [
        *(_row(f"Command to verdict, `--gpus {n}`", time, 3) for n, time in verdicts.items()),
        Row("A clean trial's worker, unwatched", f"{unwatched:.2f} s"),
        _row("What the supervisor adds to a clean trial", watched - unwatched, 0.3),
        _row("From hanging to the trial's end, capture and abort included", hung, 3),
    ]
