"""Runs one scenario in a fresh worker process, watches it with hangdog, and cleans up."""

import time
from typing import Literal

from msgspec import Struct, field

from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from repro.drivers import settle_seconds
from repro.machine import Machine
from repro.messages import Describe, Done, Ending, Race, Ready, Released, Run, Started
from repro.process import Worker, WorkerError
from repro.scenario import Scenario
from repro.watch import Stuck, follow

Outcome = Literal["hang", "clean", "wrong-result", "inconclusive", "not-applicable", "error"]

TIMEOUT_SECONDS = 120.0
TOLERANCE = 0.04  # of a row, relative; bf16 rounding gives 0.005 and one lost rank 0.1 or more
SIMULATED_NOTE = (
    "SIMULATED: stand-in libraries ran, not NVIDIA's. "
    "This shows that the harness and the watchdog work, and nothing about any real driver."
)
ONE_GPU_NOTE = (
    "The ranks share one GPU and one context, with our own allreduce kernel in place of NCCL. "
    "That can show the mechanism, but no lock across devices."
)
_VARIABLES = {
    "eager": {"CUDA_MODULE_LOADING": "EAGER"},
    "nccl-group-launch": {"NCCL_LAUNCH_MODE": "GROUP"},
}
_RELEASE_SECONDS = 10.0
_MOST_SIMULATED_MULTIPLICATIONS = 4 * 10**9  # in one iteration: seconds of work for a CPU


class Timings(Struct):
    """In seconds. None where the trial did not get that far."""

    startup: float | None = None  # from cuInit to the first iteration
    first_iteration: float | None = None  # includes a forced schedule's delay
    iteration: float | None = None  # the median of the later ones, on the slowest rank
    total: float | None = None  # the whole trial, as the supervisor saw it


class Trial(Struct, kw_only=True):
    trigger: str
    mitigation: str
    schedule: str
    gpus: int
    ranks: int
    outcome: Outcome
    detail: str = ""  # why, for an outcome other than hang or clean
    released_by_abort: bool | None = None  # for a hang
    race: Race | None = None  # for a forced trial that completed
    kernel_ending: Ending | None = None  # on one GPU
    numeric_error: float | None = None
    loading: str | None = None  # the mode that the driver reported in this trial
    gpu_lost: bool = False  # an error after which the machine cannot be trusted with more trials
    timings: Timings = field(default_factory=Timings)
    signature: str | None = None
    report: Report | None = None  # for a hang


class Result(Struct):
    trial: Trial
    machine: Machine | None = None  # None if no worker got as far as the driver
    samples: list[Snapshot] = []  # what the watchdog last saw, whatever it made of it


def describe_machine(driver: str, gpus: int, timeout: float = TIMEOUT_SECONDS) -> Machine:
    """Ask a fresh process, which also runs a kernel on each GPU. Raises HangdogError if unfit."""
    with Worker(Describe(), driver, gpus) as worker:
        try:
            started = worker.expect(timeout)
        except WorkerError as error:
            raise HangdogError(str(error), "`hangdog doctor` checks the machine.") from None
    assert isinstance(started, Started)
    return started.machine


def run_trial(scenario: Scenario, driver: str, timeout: float = TIMEOUT_SECONDS) -> Result:
    """`driver` is "real", "sim" or "sim-fixed"; `timeout` counts from the last progress.

    Raises HangdogError where no trial can run: no driver, too few GPUs, no NCCL, no right to look.
    """
    cell = {name: getattr(scenario, name) for name in Scenario.__struct_fields__ if name != "shape"}
    result = Result(trial := Trial(**cell, outcome="not-applicable"))
    if not scenario.applicable:
        trial.detail = "it needs NCCL, which refuses two ranks on one GPU"
        return result
    _check_size(scenario, driver)
    began = time.monotonic()
    task = Run(scenario, settle_seconds(driver))
    with Worker(task, driver, scenario.gpus, _VARIABLES.get(scenario.mitigation)) as worker:
        try:
            _supervise(worker, task, result, timeout)
        except WorkerError as error:
            trial.outcome, trial.detail = "error", str(error)
    if not worker.gone:
        _lose_gpu(trial, "the worker outlived SIGKILL, so the driver is stuck")
    elif trial.outcome == "error" and not trial.gpu_lost:
        try:
            describe_machine(driver, scenario.gpus, timeout)
        except HangdogError as error:
            _lose_gpu(trial, f"a fresh process cannot use the GPUs either: {error.cause}")
    trial.timings.total = time.monotonic() - began
    return result


def notes_for(driver: str, one_gpu: bool) -> list[str]:
    """What every output of such a run must say."""
    return [SIMULATED_NOTE] * (driver != "real") + [ONE_GPU_NOTE] * one_gpu


def _check_size(scenario: Scenario, driver: str) -> None:
    work = scenario.ranks * scenario.shape.multiplications
    if driver != "real" and work > _MOST_SIMULATED_MULTIPLICATIONS:
        raise HangdogError(
            f"an iteration takes {work:,} multiplications; "
            f"the simulator takes up to {_MOST_SIMULATED_MULTIPLICATIONS:,}",
            "Use smaller sizes or fewer layers.",
        )


def _supervise(worker: Worker, task: Run, result: Result, timeout: float) -> None:
    trial, scenario = result.trial, task.scenario
    done: list[Done] = []
    try:
        for message in follow(worker, scenario, task.settle, timeout):
            if isinstance(message, Started):
                result.machine, trial.loading = message.machine, message.machine.loading
            elif isinstance(message, Ready):
                trial.timings.startup = message.startup
            elif isinstance(message, list):
                result.samples = message
            elif isinstance(message, Done):
                done.append(message)
                if len(done) == scenario.ranks:
                    break
    except Stuck as stuck:
        _judge_stuck(worker, scenario, result, stuck)
    else:
        judge_completed(trial, done)
    if trial.released_by_abort or len(done) == scenario.ranks:
        worker.wait(_RELEASE_SECONDS)  # lets it reap its own children


def judge_completed(trial: Trial, done: list[Done]) -> None:
    errors = [rank.error for rank in done if rank.error is not None]
    trial.numeric_error = max(errors) if len(errors) == len(done) else None
    trial.race = next((rank.race for rank in done if rank.race), None)
    trial.kernel_ending = _worst_ending(done)
    trial.timings.first_iteration = max(rank.first_iteration for rank in done)
    trial.timings.iteration = max((r.iteration for r in done if r.iteration), default=None)
    if trial.kernel_ending not in (None, "peers"):
        trial.outcome = "inconclusive"
        trial.detail = "only the allreduce kernel's time limit let it finish; no hang was confirmed"
    elif trial.numeric_error is None:
        trial.outcome, trial.detail = "wrong-result", "a result is not a number"
    elif trial.numeric_error > TOLERANCE:
        trial.outcome = "wrong-result"
        trial.detail = f"off NumPy's result by {trial.numeric_error:.3g}; {TOLERANCE} is allowed"
    elif trial.race == "missed":
        trial.outcome = "inconclusive"
        trial.detail = (
            "the leader did not get to its trigger behind a pending collective; "
            "is NCCL_LAUNCH_MODE set in nccl.conf, or a profiler serialising launches?"
        )
    else:
        trial.outcome = "clean"


def _judge_stuck(worker: Worker, scenario: Scenario, result: Result, stuck: Stuck) -> None:
    trial, report = result.trial, stuck.report
    verdict = ": ".join([report.state, *(finding.summary for finding in report.findings[:1])])
    if any(finding.cause == "gpu-fault" for finding in report.findings):
        _lose_gpu(trial, f"the watchdog says {verdict}")
    elif result.machine is None or trial.timings.startup is None:
        raise WorkerError(f"set-up made no progress, and the watchdog says {verdict}")
    elif not stuck.hang:
        trial.outcome = "inconclusive"
        trial.detail = "; ".join([f"no progress, but the watchdog says {verdict}", *report.gaps])
    else:
        report.notes[:0] = notes_for(result.machine.name, scenario.one_gpu)
        trial.outcome, trial.report, trial.signature = "hang", report, report.signature
        _abort(worker, trial)


def _abort(worker: Worker, trial: Trial) -> None:
    """The causal check: if the collective keeps the lock held, ending it frees every rank."""
    worker.abort()
    released: list[Released] = []
    try:
        while len(released) < trial.ranks:
            if isinstance(message := worker.expect(_RELEASE_SECONDS), Released):
                released.append(message)
    except WorkerError as error:
        trial.detail = f"after the abort, {error}"
    trial.kernel_ending = _worst_ending(released)
    trial.released_by_abort = len(released) == trial.ranks and trial.kernel_ending != "limit"


def _worst_ending(ranks: list[Done] | list[Released]) -> Ending | None:
    order: tuple[Ending, ...] = ("limit", "abort", "peers")
    return next((ending for ending in order if any(r.ending == ending for r in ranks)), None)


def _lose_gpu(trial: Trial, why: str) -> None:
    trial.outcome, trial.gpu_lost = "error", True
    trial.detail = f"{trial.detail}\n{why}".strip()
