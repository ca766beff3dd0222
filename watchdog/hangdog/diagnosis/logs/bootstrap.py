"""Ranks that cannot connect at start-up."""

from collections.abc import Iterator

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs import ascend, hccl
from hangdog.diagnosis.logs.groups import silent
from hangdog.diagnosis.logs.log import Log, earlier, earliest, last_by_source, quoted, repeats
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Finding

ON_ASCEND = [
    "Check that every rank started and reached its first collective within HCCL_CONNECT_TIMEOUT.",
    *hccl.UNREACHABLE,
]


def find(log: Log) -> Iterator[Finding]:
    events = log.of("connect-failed") + ascend.with_code(log, ascend.NO_CONNECTION)
    events = [event for event in events if not log.recovered(event)]
    if not events or log.failed():
        return
    first = earliest(events)
    # Once a job has failed, its ranks find each other's ports closed.
    if any(earlier(event, first) for event in log.of("collective-timeout", "watchdog-stuck")):
        return
    # Rank 0 counts who joined, which says more than the others' timeouts.
    first = next((event for event in events if "joined" in event.values), first)
    usual = rank_advice.ADVICE["bootstrap-network"]
    yield Finding(
        cause="bootstrap-network",
        state="failed",
        evidence="observed",
        summary=f"the ranks could not connect at start-up: {_reason(first)}",
        details=quoted([first, *events]),
        advice=usual if first.kind == "connect-failed" else ON_ASCEND,
        values={k: first.values[k] for k in ("peer", "joined", "size") if k in first.values},
        count=repeats(events),
    )


def find_unfinished(log: Log) -> Iterator[Finding]:
    """The log ends inside the start-up of PyTorch's store or of NCCL."""
    if log.findings or log.case.findings or log.case.snapshot.source == "live":
        return
    barriers = last_by_source(log.of("store-barrier")).values()
    if waits := [event for event in barriers if event.values and not log.recovered(event)]:
        yield _unfinished(log, f"the ranks wait to start: {_reason(waits[0])}", waits, [])
        return
    joins = log.of("communicator")
    complete = {event.integer("size") for event in joins if event.word("stage") == "COMPLETE"}
    started = [e for e in joins if e.integer("size") not in complete and not log.recovered(e)]
    if not started:
        return
    size = max(event.integer("size") or 0 for event in started)
    members = {e.integer("member") or 0 for e in started if e.integer("size") == size}
    absent = silent(members, size) if size == log.job_size else []
    summary = f"{len(members)} of {size} ranks began to connect, and none finished"
    summary += f"; {rank_label(absent)} never began" if absent else ""
    yield _unfinished(log, summary, started, absent)


def _unfinished(log: Log, summary: str, events: list[Event], absent: list[int]) -> Finding:
    log.case.gaps.append("The log may only end early. If the job still waits, run `hangdog dump`.")
    return Finding(
        cause="bootstrap-network",
        state="unknown",
        evidence="inferred",
        summary=summary,
        details=quoted(events, 1),
        advice=rank_advice.ADVICE["bootstrap-network"],
        ranks=absent,
    )


def _reason(event: Event) -> str:
    if event.kind == "hccl-error":
        return f"HCCL's socket set-up timed out ({event.word('code')})"
    if "joined" in event.values:
        return f"only {event.word('joined')} of {event.word('size')} joined"
    address = ":".join(filter(None, (event.word("peer"), event.word("port"))))
    return event.word("reason") + (f" ({address})" if address else "")
