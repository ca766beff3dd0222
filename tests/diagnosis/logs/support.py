"""Logs as their programs print them, and the verdict on them."""

from hangdog.diagnosis.engine import diagnose
from hangdog.model.snapshot import Snapshot
from tests.readers.logs.support import events_of


def report_on(*logs, **snapshot):
    events = [e for number, log in enumerate(logs) for e in events_of(log, f"{number}.log")]
    return diagnose([Snapshot(**{"source": "text", "events": events, **snapshot})])


def only_finding(*logs, **snapshot):
    (finding,) = report_on(*logs, **snapshot).findings
    assert finding.advice
    return finding


def verdict(*logs):
    finding = only_finding(*logs)
    return finding.cause, finding.ranks


def _torch(rank):
    return f"[rank{rank}]:[E101 10:10:00.000000000 ProcessGroupNCCL.cpp:616] "


def timeout(rank, seq=7, op="ALLREDUCE", size=64, member=None, out=None):
    return (
        f"{_torch(rank)}[Rank {rank if member is None else member}] Watchdog caught collective "
        f"operation timeout: WorkNCCL(SeqNum={seq}, OpType={op}, NumelIn={size}, "
        f"NumelOut={out or size}, Timeout(ms)=600000) ran for 600020 milliseconds"
    )


def status(rank, seq=7, group=0, member=None):
    return (
        f"{_torch(rank)}[PG ID 1 PG GUID {group} Rank {rank if member is None else member}]  "
        f"failure detected by watchdog at work sequence id: {seq} PG status: last enqueued work: "
        f"{seq}, last completed work: {seq - 1}"
    )


def signalled(rank, launched, completed=None, by=0):
    return (
        f"{_torch(rank)}[PG ID 0 PG GUID 0(default_pg) Rank {rank}] Received a dump signal due to "
        f"a collective timeout from  rank {by} and we will try our best to dump the debug info. "
        f"Last enqueued NCCL work: {launched}, last completed NCCL work: {completed or launched}."
    )


def closed(rank):
    return (
        f"[rank{rank}]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer "
        "[192.0.2.7]:4100"
    )


def raised(rank, error):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 9, in step', error]
    return [f"[rank{rank}]: {line}" for line in lines]


def torchrun_summary(first, code, others=()):
    def entry(rank, code):
        return [
            "  host      : node1",
            f"  rank      : {rank} (local_rank: {rank % 8})",
            f"  exitcode  : {code} (pid: {900 + rank})",
        ]

    return [
        f"E0101 10:10:30.000000 7 torch/distributed/elastic/multiprocessing/api.py:869] failed "
        f"(exitcode: {code}) local_rank: {first % 8} (pid: {900 + first}) of binary: python",
        *(line for rank in others for line in entry(rank, -15)),
        "Root Cause (first observed failure):",
        "[0]:",
        *entry(first, code),
    ]
