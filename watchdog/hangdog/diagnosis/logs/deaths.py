"""A rank or a process that died. Its peers die of it too, and the launcher ends the rest."""

import signal
from collections.abc import Iterator

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs import ras
from hangdog.diagnosis.logs.echoes import any_end, complaints, first_deaths
from hangdog.diagnosis.logs.groups import silent
from hangdog.diagnosis.logs.log import Log, earlier, earliest, listed, on_host, quoted, ranks_of
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Finding, Link

CRASHED = [
    "Read its own last lines: the traceback, or the stack that the crash printed.",
    "For a crash in native code, rerun with PYTHONFAULTHANDLER=1 and `ulimit -c unlimited`, then "
    "run `hangdog analyze` on the core file.",
]
KILLED = (
    "A SIGKILL is most often the kernel's OOM killer: check `dmesg -T | grep -i oom` and the "
    "container's memory limit."
)
FABRIC = (
    "If the peer was alive, the network failed: check both nodes' ports (ibstat) and the switch "
    "between them."
)


def find_first_death(log: Log) -> Iterator[Finding]:
    deaths = first_deaths(log)
    if not deaths or log.failed():
        return
    first, ranks = deaths[0], ranks_of(deaths)
    dead = set(ranks)
    echoes = [event for event in complaints(log) if event.rank not in dead]
    ended = [event for event in log.of("exit") if event.integer("code") == -signal.SIGTERM]
    one_worker = first.kind == "exit" and len(ranks) <= 1 and first.integer("code") != 1
    lost = bool(echoes or ended) or one_worker
    killed = first.integer("code") == -signal.SIGKILL
    chain = [Link(_who(first, ranks), _how(first), "observed")]
    if victims := sorted({*ranks_of(echoes + ended)} - dead):
        chain.append(Link(f"then {rank_label(victims)}", "failed or were ended", "inferred", 1))
    yield Finding(
        cause="peer-lost" if lost else "process-crashed",
        state="failed",
        evidence="observed",
        summary=f"{_who(first, ranks)} {_how(first)}",
        chain=chain if victims else [],
        details=quoted([first, *echoes], 2),
        advice=[KILLED] * killed + (rank_advice.ADVICE["peer-lost"] if lost else CRASHED),
        ranks=ranks,
    )


def find_any_end(log: Log) -> Iterator[Finding]:
    if not log.findings and not log.of("engine-timeout") and (ends := any_end(log)):
        yield Finding(
            cause="process-crashed",
            state="failed",
            evidence="observed",
            summary=f"{_who(ends[0], ranks_of(ends[:1]))} {_how(ends[0])}",
            details=[*quoted(ends), "This may only echo a failure that the evidence lacks."],
            advice=["Look for an earlier error in the other ranks' logs.", *CRASHED],
        )


def find_lost_peer(log: Log) -> Iterator[Finding]:
    """The peers saw it go, and its own end is not in the evidence."""
    if log.failed():
        return
    latest = [event for answer in ras.answers(log)[-1:] for event in answer]
    if unheard := [event for event in latest if event.kind == "peer-silent"]:
        yield _unheard(log, unheard)
        return
    # The store also closes at a normal end, and a rank that times out closes its connections.
    closed = [event for event in log.of("peer-closed") if "store" not in event.values]
    if not closed:
        return
    first = earliest(closed)
    hangs = log.of("collective-timeout", "collective-status", "watchdog-stuck", "missing-ranks")
    if any(event.kind == "missing-ranks" or not earlier(first, event) for event in hangs):
        return
    ranks = silent(set(ranks_of(complaints(log))), log.job_size, at_least=log.ranks_seen)
    peers = listed(event.word("peer") for event in closed if event.word("peer"))
    who = rank_label(ranks) if ranks else "a peer"
    log.case.gaps.append("The lost rank's own log is missing: its last lines say why it ended.")
    yield Finding(
        cause="peer-lost",
        state="failed",
        evidence="inferred",
        summary=f"{who} died or became unreachable" + f" (connections to {peers})" * bool(peers),
        details=quoted([first, *closed]) + ["It alone reported nothing."] * bool(ranks),
        advice=rank_advice.ADVICE["peer-lost"] + [FABRIC] * ("status" in first.values),
        ranks=ranks,
    )


def _unheard(log: Log, events: list[Event]) -> Finding:
    dead = any(event.integer("dead") for event in events)
    members: dict[str, set[int]] = {}
    for event in events:
        if (member := event.integer("member")) is not None:
            members.setdefault(event.word("group"), set()).add(member)
    # One process has a different rank in each communicator, and the highest in the whole job's.
    ranks = sorted(max(members.values(), key=max, default=set()))
    processes = listed(f"pid {event.pid}{on_host(event)}" for event in events if event.pid)
    who = rank_label(ranks) + f" ({processes})" * bool(processes) if ranks else processes
    return Finding(
        cause="peer-lost",
        state="failed" if dead else "stall",
        evidence="observed",
        summary=f"{who} {'is dead, says' if dead else 'does not answer'} NCCL's RAS",
        details=quoted(events),
        advice=rank_advice.ADVICE["peer-lost"],
        ranks=ranks,
    )


def _who(event: Event, ranks: list[int]) -> str:
    if ranks:
        return rank_label(ranks) + on_host(event) * (len(ranks) == 1)
    local = f"local rank {event.word('local_rank')}" if "local_rank" in event.values else ""
    name = event.word("name") or local or "the process"
    return name + (f" (pid {event.pid})" if event.pid else "") + on_host(event)


def _how(event: Event) -> str:
    if event.kind == "exception":
        return f"raised {event.word('type')}: {event.word('message')}".rstrip(": ")
    if event.kind == "crash":
        return f"crashed: {event.word('reason')}"
    code = event.integer("code")
    if code is None or code > 0:
        return "died" if code is None else f"exited with code {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was ended by {names.get(-code, f'signal {-code}')}"
