"""A lock whose holder lives, or is not known, and does not let go."""

from collections.abc import Iterator
from itertools import islice

from hangdog.diagnosis.case import doing, if_lasting
from hangdog.diagnosis.locks import advice, conduct, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.diagnosis.locks.jams import Jam, jams
from hangdog.model.report import Finding, Link, State
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

POOL_OR_CLIENT = (
    "{who} keeps a lock that its peers want, and waits on a Unix socket. That is healthy if it "
    "waits for work, and a hang if it waits for a reply: `ss -xp` shows who has the other end."
)


def find(graph: Graph) -> Iterator[Finding]:
    """One finding for each front, however many locks are jammed behind it."""
    for behind in jams(graph):
        found = (
            (_with_holder if jam.last.holders else _without_holder)(graph, jam) for jam in behind
        )
        yield from islice(filter(None, found), 1)


def _with_holder(graph: Graph, jam: Jam) -> Finding | None:
    case, last = graph.case, jam.last
    holder = graph.threads[last.holders[0]]
    if conduct.leads_pool(graph, holder, jam.queue):
        if holder.connection == "local":
            case.gaps.append(POOL_OR_CLIENT.format(who=case.label(holder.id)))
        return None
    state = conduct.state_of(graph, holder)
    if state == "unknown" and jam.queue[0].kind == "gil" and holder.state != "sleeping":
        return None  # in a busy interpreter, all threads but one wait for the GIL
    end = Link(words.holder(case, last, holder.id), doing(holder), last.evidence)
    keeper = jam.queue[0].holders[0]
    how = f"waits for {case.label(holder.id)}" if jam.path else f"is {doing(holder)}"
    summary = f"{case.label(keeper)} keeps {words.noun(jam.queue[0])} and {how}"
    finding = _finding(graph, jam, state, summary, end, last.holders)
    finding.advice += advice.BUSY if state == "slow" else advice.HELD
    return finding


def _without_holder(graph: Graph, jam: Jam) -> Finding | None:
    case, last = graph.case, jam.last
    if not jam.path and (last.kind == "gil" or _is_common_in_pastes(graph, jam.queue)):
        return None
    suspects = [graph.threads[suspect] for suspect in last.suspects if suspect in graph.threads]
    state = if_lasting(
        _state_of(graph, last, suspects), (graph.threads[w.waiter] for w in jam.queue)
    )
    end = Link("holder not known", last.reason or "")
    if last.recorded_holder:
        end = Link(f"held by {last.recorded_holder}", last.reason or "", last.evidence)
    waiters = case.label(*(wait.waiter for wait in jam.queue))
    summary = f"{waiters} {words.waiting(case, jam.queue)}"
    finding = _finding(graph, jam, state, summary, end, [suspect.id for suspect in suspects])
    if last.recorded_holder and case.snapshot.source == "live":
        pid = graph.threads[last.waiter].pid
        finding.advice.append(advice.OUTSIDE.format(pid=pid, holder=last.recorded_holder))
    else:
        finding.advice += advice.UNKNOWN_HOLDER
    if suspects:
        _add_suspects(graph, last, suspects, finding)
    if state == "stall" and not (jam.path or last.shared or last.recorded_holder):
        _close_if_alone(graph, jam.queue, finding)
    return finding


def _state_of(graph: Graph, wait: Wait, suspects: list[Thread]) -> State:
    if suspects and all(conduct.state_of(graph, suspect) == "slow" for suspect in suspects):
        return "slow"
    # Readers that overlap can come and go without ever letting a writer in.
    overlapping = (wait.readers or 0) > 1 and {s.motion for s in suspects} <= {"polling", "moving"}
    return "unknown" if suspects and overlapping else "stall"


def _add_suspects(graph: Graph, wait: Wait, suspects: list[Thread], finding: Finding) -> None:
    case, depth = graph.case, finding.chain[-1].depth + 1
    finding.evidence = "inferred"
    finding.details.append("The suspects' code or stacks refer to this lock, which is no proof")
    for suspect in suspects[: words.MOST_LINKS]:
        own = graph.edges.get(suspect.id)
        detail = words.waiting(case, [own]) if own else doing(suspect)
        finding.chain.append(Link(f"perhaps {case.label(suspect.id)}", detail, "inferred", depth))
    behind = _surely_behind(graph, wait.waiter).intersection(wait.suspects)
    if behind and len(suspects) == wait.readers:
        finding.cause = "lock-cycle"
        finding.details.append(f"{case.label(*behind)} in turn waits for {case.label(wait.waiter)}")
        finding.advice = list(advice.ORDER)


def _surely_behind(graph: Graph, thread: str) -> set[str]:
    """Those who wait for it, also at locks whose readers are all accounted for."""
    found = set(graph.case.behind([thread]))
    found.add(thread)
    read = [wait for wait in graph.edges.values() if len(wait.suspects) == wait.readers]
    while more := {w.waiter for w in read if found.intersection(w.suspects)} - found:
        found.update(more, graph.case.behind(more))
    return found - {thread}


def _is_common_in_pastes(graph: Graph, queue: list[Wait]) -> bool:
    """Healthy programs show a lone thread at a lock, or a pool behind its leader."""
    if graph.case.snapshot.source != "text":
        return False
    waiter = graph.threads[queue[0].waiter]
    threads = graph.case.threads_of[waiter.process]
    if len(threads) > 1 and graph.at_locks[waiter.process] == 1:
        return waiter.motion is None and not queue[0].suspects
    peers = (t for t in graph.bystanders[waiter.process].values() if conduct.is_peer(t, waiter))
    return any(conduct.leads_pool(graph, peer, queue) for peer in peers)


def _close_if_alone(graph: Graph, queue: list[Wait], finding: Finding) -> None:
    """With no one else left in the process, the holder is among those who wait, or is gone."""
    case, waiters = graph.case, [wait.waiter for wait in queue]
    joiners = (w.waiter for w in graph.edges.values() if w.kind == "join" and not w.timed)
    stuck = {*waiters, *case.behind(waiters), *joiners}
    threads = case.threads_of[graph.threads[waiters[0]].process]
    alone = all(thread.id in stuck or thread.state == "exited" for thread in threads)
    if alone and case.snapshot.source != "text" and not any(wait.timed for wait in queue):
        finding.cause = "lock-cycle" if queue[0].suspects else "lock-abandoned"
        finding.state, finding.evidence = "deadlock", "inferred"
        finding.details.append("Every thread of the process waits for it, so none can let it go")
        finding.advice = advice.SELF[:1] + advice.EXITED


def _finding(
    graph: Graph, jam: Jam, state: State, summary: str, end: Link, culprits: list[str]
) -> Finding:
    case = graph.case
    shown = list(dict.fromkeys(wait.waiter for wait in [*jam.queue, *jam.path]))
    further = case.behind([*shown, *jam.last.holders])
    culprits = list(dict.fromkeys(jam.queue[0].holders + culprits))
    return Finding(
        cause="lock-held" if state == "slow" else words.cause_of(jam.waits, "lock-held"),
        state=state,
        evidence=words.evidence_of(jam.waits),
        summary=summary,
        chain=words.chain(case, jam.queue, jam.path, end),
        details=words.reasons(case, jam.waits) + words.behind(case, further),
        advice=advice.for_kinds(wait for wait in jam.waits if wait.kind in ("gil", "loader")),
        threads=culprits,
        ranks=case.ranks(culprits),
        victims=[thread for thread in shown + further if thread not in culprits],
    )
