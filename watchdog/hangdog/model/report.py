"""The conclusions, with the facts that they rest on. Its JSON is a stored format."""

from typing import Literal

from msgspec import Struct

from hangdog.model.devices import Device
from hangdog.model.events import Event
from hangdog.model.snapshot import Source, Workload
from hangdog.model.threads import Process, Thread
from hangdog.model.waits import Evidence, Wait

FORMAT = 1

# Most serious first.
State = Literal["deadlock", "failed", "stall", "slow", "unknown", "ok"]
FAILING_STATES = ("deadlock", "failed", "stall")

# Among findings of one state, an earlier cause comes first: roots before echoes, and the
# specific before the general.
Cause = Literal[
    "gpu-fault",
    "static-tls-exhausted",
    "glibc-tls-race",
    "hccl-tls-mismatch",
    "hccl-unreachable",
    "input-starvation",
    "ascend-aicpu-exception",
    "ascend-error",
    "process-stopped",
    "node-unresponsive",
    "cuda-launch-blocking",
    "cuda-lazy-loading",
    "cuda-implicit-sync",
    "loader-lock",
    "gil-cycle",
    "lock-cycle",
    "lock-abandoned",
    "cuda-driver-lock",
    "jit-file-lock",
    "compiling",
    "warming-up",
    "collective-mismatch",
    "bootstrap-network",
    "peer-lost",
    "lock-held",
    "collective-missing-rank",
    "gpu-kernel-stuck",
    "process-crashed",
    "no-progress",
]


class Link(Struct):
    """One line of a finding's chain: "held by rank-2", "spinning in libcuda.so.1"."""

    subject: str
    detail: str = ""
    evidence: Evidence | None = None
    depth: int = 0


class Finding(Struct, kw_only=True):
    cause: Cause
    state: State  # what this finding alone would make of the report
    evidence: Evidence
    summary: str  # one sentence that names who and what
    chain: list[Link] = []
    details: list[str] = []  # what else supports it, and the reasons for what is inferred
    advice: list[str] = []  # in the order to try
    threads: list[str] = []  # those to look at first (the holder), not the victims
    ranks: list[int] = []  # likewise, ascending
    victims: list[str] = []  # the threads that wait because of it
    values: dict[str, int | float | str] = {}  # its figures, for scripts
    count: int = 1  # repeats folded into this one


class Sample(Struct):
    """One column of the timeline."""

    at: float  # seconds since the first sample
    doing: dict[str, str] = {}  # by Thread.id, for the threads in a finding
    devices: list[Device] = []


class Report(Struct, kw_only=True):
    format: int = FORMAT
    state: State
    findings: list[Finding] = []
    waits: list[Wait] = []
    threads: list[Thread] = []
    gaps: list[str] = []
    notes: list[str] = []
    signature: str | None = None  # the same for the same hang, across runs and driver builds
    source: Source = "live"
    time: float | None = None
    span: float | None = None  # seconds from the first sample to the last
    idle: list[str] = []  # Thread.id of those that wait for work, or in the background
    processes: list[Process] = []
    devices: list[Device] = []
    events: list[Event] = []
    workload: Workload | None = None
    timeline: list[Sample] = []
