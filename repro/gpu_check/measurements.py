"""What to measure, most important first. Each measurement starts a fresh process."""

import contextlib
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from hangdog.devices import nccl_ras
from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.model.snapshot import Snapshot
from repro.drivers import settle_seconds
from repro.messages import Measured, Probe
from repro.process import Worker, WorkerError
from repro.scenario import MITIGATIONS, TRIGGERS, Scenario, default_ranks
from repro.trial import describe_machine, run_trial
from repro.watch import look

TIMEOUT_SECONDS = 45.0
_EAGER_TIMEOUT_SECONDS = 180.0  # all of cuBLAS is loaded onto each GPU
_SPIN_SECONDS = 30.0  # time enough for a capture
# The first is the control: it should never block.
BEHIND_A_KERNEL = (
    *("warm-launch", "first-launch", "second-kernel-launch", "first-gemm"),
    *("new-shape-gemm", "cublas-create", "alloc", "free", "host-alloc"),
)
BESIDE_A_LOAD = (
    "warm-launch",
    "first-launch",
    "warm-gemm",
    "alloc",
    "copy",
    "stream-query",
    "stream-sync",
)


class GpuLost(Exception):
    pass


class Evidence(Struct):
    """Filled as a measurement goes, so that one that fails keeps what it had."""

    values: dict[str, Any] = {}
    report: Report | None = None
    samples: list[Snapshot] = []
    texts: dict[str, str] = {}  # by file name


Measurement = Callable[[Evidence], None]


def measurements(driver: str, gpus: int) -> dict[str, Measurement]:
    def trial(gpus: int, trigger: str, mitigation: str) -> tuple[str, Measurement]:
        ranks = default_ranks(gpus)
        scenario = Scenario(gpus=gpus, ranks=ranks, trigger=trigger, mitigation=mitigation)
        return f"trial/{gpus}-gpu/{trigger}/{mitigation}", partial(_trial, driver, scenario)

    def behind(loading: str) -> Iterator[tuple[str, Measurement]]:
        for call in BEHIND_A_KERNEL:
            yield f"behind-kernel/{loading}/{call}", partial(_behind, driver, loading, call)

    found = dict(trial(gpus, "lazy-load", m) for m in MITIGATIONS if m != "eager")
    found.update([trial(1, "lazy-load", "none"), *(trial(gpus, t, "none") for t in TRIGGERS)])
    found.update(behind("lazy"))
    found["nccl/missing-rank"] = partial(_missing_rank, driver, min(gpus, 2))
    for count, where in [(1, "same-gpu"), (2, "other-gpu")][:gpus]:
        for call in BESIDE_A_LOAD:
            found[f"beside-load/{where}/{call}"] = partial(_beside, driver, count, call)
    found["sigkill"] = partial(_sigkill, driver)
    # Late, because eager loading makes each start slow.
    found.update([trial(gpus, "lazy-load", "eager"), *behind("eager")])
    found.update(trial(gpus, t, m) for t in TRIGGERS for m in MITIGATIONS)  # as time allows
    return found


@contextlib.contextmanager
def _probe(
    probe: Probe, driver: str, gpus: int, variables: Mapping[str, str] | None = None
) -> Iterator[Worker]:
    worker = Worker(probe, driver, gpus, variables)
    try:
        with worker:
            yield worker
    except Exception:  # not an interruption, which may have cut short the wait for its end
        if worker.gone:
            raise
    if not worker.gone:
        raise GpuLost("the worker outlived SIGKILL")


def _timeout(eager: bool) -> float:
    return _EAGER_TIMEOUT_SECONDS if eager else TIMEOUT_SECONDS


def _receive(worker: Worker, evidence: Evidence, eager: bool = False) -> None:
    message = worker.expect(_timeout(eager))
    assert isinstance(message, Measured)
    evidence.values.update(message.values)


def _trial(driver: str, scenario: Scenario, evidence: Evidence) -> None:
    result = run_trial(scenario, driver, _timeout(scenario.mitigation == "eager"))
    trial, values = result.trial, evidence.values
    evidence.report, evidence.samples = trial.report, result.samples
    values.update(outcome=trial.outcome, race=trial.race, released_by_abort=trial.released_by_abort)
    values.update(kernel_ending=trial.kernel_ending, detail=trial.detail or None)
    values.update(loading=trial.loading, **msgspec.structs.asdict(trial.timings))
    if trial.report:
        values["cause"] = trial.report.findings[0].cause
        values["gpu_busy"] = [device.busy_percent for device in trial.report.devices]
        values["memory_busy"] = [device.memory_busy_percent for device in trial.report.devices]
    if trial.outcome == "error":
        raise (GpuLost if trial.gpu_lost else WorkerError)(values.pop("detail"))


def _behind(driver: str, loading: str, call: str, evidence: Evidence) -> None:
    limit = 1 + 2 * settle_seconds(driver)
    variables = {"CUDA_MODULE_LOADING": loading.upper()}
    with _probe(Probe("behind_kernel", [call, limit]), driver, 1, variables) as worker:
        _receive(worker, evidence, loading == "eager")


def _stuck_load(driver: str, call: str) -> Probe:
    return Probe("beside_load", [call, 0.3 + settle_seconds(driver), _SPIN_SECONDS])


def _beside(driver: str, gpus: int, call: str, evidence: Evidence) -> None:
    with _probe(_stuck_load(driver, call), driver, gpus) as worker:
        _receive(worker, evidence)
        if evidence.values["blocked"]:
            evidence.report, evidence.samples = look(worker)
            evidence.values.update(_bystanders_wait(evidence.report))
        worker.abort()
        _receive(worker, evidence)


def _bystanders_wait(report: Report) -> dict[str, object]:
    names = {thread.id: thread.name for thread in report.threads}
    for wait in report.waits:
        if names.get(wait.waiter) == "bystander":
            holders = [names.get(holder) for holder in wait.holders]
            return {"lock": wait.kind, "mode": wait.mode, "holders": holders}
    return {}


def _sigkill(driver: str, evidence: Evidence) -> None:
    with _probe(_stuck_load(driver, "first-launch"), driver, 1) as worker:
        _receive(worker, evidence)
        began = time.monotonic()
        worker.kill()
        evidence.values["seconds_to_exit"] = time.monotonic() - began
    try:
        describe_machine(driver, 1, TIMEOUT_SECONDS)
    except HangdogError as error:
        raise GpuLost(error.cause) from None
    evidence.values["seconds_to_next_kernel"] = time.monotonic() - began


def _missing_rank(driver: str, gpus: int, evidence: Evidence) -> None:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]  # of its own: another job may hold the usual one
    variables = {
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
        "NCCL_RAS_ENABLE": "1",
        "NCCL_RAS_ADDR": f"127.0.0.1:{port}",
    }
    with _probe(Probe("missing_rank", []), driver, gpus, variables) as worker:
        _receive(worker, evidence)
        worker.receive(1.0)  # nothing more comes; the ranks get to where they will stay
        evidence.report, evidence.samples = look(worker)
        evidence.values["state"] = evidence.report.state
        evidence.values["causes"] = [finding.cause for finding in evidence.report.findings]
        # Last, because a query can crash the job.
        try:
            service = nccl_ras.find_service(evidence.report.processes)
            evidence.texts["ras.txt"] = nccl_ras.query(service, as_json=False)
            answer = nccl_ras.query(service)
            if answer.lstrip().startswith("{"):
                evidence.texts["ras.json"] = answer
            evidence.values["ras"] = list(evidence.texts)
        except HangdogError as error:
            evidence.values["ras"] = f"not read: {error.cause}"
