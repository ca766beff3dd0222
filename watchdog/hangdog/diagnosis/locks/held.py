"""A lock whose holder lives, or is not known, and does not let go."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hangdog.diagnosis.case import doing, if_lasting
from hangdog.diagnosis.locks import advice, holders, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding, Link, State
from hangdog.model.waits import THREAD_LOCKS, Wait


class Jam(NamedTuple):
    """A lock's queue, and the waits that lead on from its holder to the one at the front."""

    queue: list[Wait]
    path: list[Wait]

    @property
    def last(self) -> Wait:
        return self.path[-1] if self.path else self.queue[0]

    @property
    def waits(self) -> list[Wait]:
        return [self.queue[0], *self.path]


def find(graph: Graph) -> Iterator[Finding]:
    queues = graph.queues(w for w in graph.edges.values() if w.waiter not in graph.settled)
    kept = [queue for queue in queues if _is_kept(graph, queue)]
    onward = {wait.waiter: wait for queue in kept for wait in queue}
    fronts: dict[Hashable, list[Jam]] = defaultdict(list)
    for queue in kept:
        if _starts_a_stall(graph, queue[0]) and (jam := _follow(graph, queue, onward)):
            fronts[tuple(jam.last.holders) or jam.last.resource].append(jam)
    for jams in fronts.values():
        # The longest queue tells the story; among equals, the one nearest to the front.
        for jam in sorted(jams, key=lambda jam: (-len(jam.queue), len(jam.path))):
            if finding := (_with_holder if jam.last.holders else _without_holder)(graph, jam):
                yield finding
                break


def _starts_a_stall(graph: Graph, wait: Wait) -> bool:
    """Healthy programs join, reap and stand by on files for ever: those only extend a chain."""
    if wait.kind in ("flock", "fcntl"):
        return graph.work_pending
    return wait.kind in THREAD_LOCKS or wait.kind == "python-lock"


def _is_kept(graph: Graph, queue: list[Wait]) -> bool:
    """Whether the lock stayed in the same hands all along."""
    first = queue[0]
    if graph.one_sample:
        return graph.case.snapshot.source == "text" or any(wait.confirmed for wait in queue)
    lasting = [wait for wait in queue if graph.lasting(wait)]
    if not lasting or first.kind == "gil" or first.kind not in THREAD_LOCKS | {"python-lock"}:
        return bool(lasting)
    if first.holders and all(graph.threads[h].motion == "still" for h in first.holders):
        return True
    # Each unlock wakes a waiter, even if the holder takes the lock straight back. A signal wakes
    # one too, but the kernel gives a process's signals to the same thread each time.
    woken = [w for w in lasting if not w.timed and graph.woke(graph.threads[w.waiter])]
    return len(woken) < 2 and any(graph.threads[w.waiter].motion == "still" for w in lasting)


def _follow(graph: Graph, queue: list[Wait], onward: dict[str, Wait]) -> Jam | None:
    """None if it leads into a cycle or to a finding that is already made."""
    path: dict[str, Wait] = {}
    wait = queue[0]
    while len(wait.holders) == 1 and (following := onward.get(wait.holders[0])):
        if following.waiter in path:
            return None
        wait = path[following.waiter] = following
    known = graph.settled.intersection(wait.holders) or graph.case.explained.intersection(
        wait.holders or [wait.waiter]
    )
    return None if known or wait.abandoned else Jam(queue, list(path.values()))


def _with_holder(graph: Graph, jam: Jam) -> Finding | None:
    case, last = graph.case, jam.last
    holder = graph.threads[last.holders[0]]
    if holders.leads_pool(graph, holder, jam.queue):
        return None
    state = holders.state_of(graph, holder)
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
    if last.kind == "gil" and not jam.path:
        return None
    suspects = [graph.threads[suspect] for suspect in last.suspects if suspect in graph.threads]
    state = if_lasting("stall", [graph.threads[wait.waiter] for wait in jam.queue])
    if suspects and all(holders.state_of(graph, suspect) == "slow" for suspect in suspects):
        state = "slow"
    end = Link("holder not known", last.reason or "")
    if last.recorded_holder:
        end = Link(f"held by {last.recorded_holder}", last.reason or "", last.evidence)
    waiters = case.label(*(wait.waiter for wait in jam.queue))
    summary = f"{waiters} {words.waiting(case, jam.queue)}"
    finding = _finding(graph, jam, state, summary, end, [suspect.id for suspect in suspects])
    if last.recorded_holder and case.snapshot.source == "live":
        pid = graph.threads[last.waiter].pid
        finding.advice += [
            line.format(pid=pid, holder=last.recorded_holder) for line in advice.OUTSIDE
        ]
    else:
        finding.advice += advice.UNKNOWN_HOLDER
    if suspects:
        finding.evidence = "inferred"
        finding.chain += [
            Link(f"perhaps {case.label(suspect.id)}", doing(suspect), "inferred", end.depth + 1)
            for suspect in suspects[: words.MOST_LINKS]
        ]
        finding.details.append("The suspects' code or stacks refer to this lock, which is no proof")
    if state == "stall" and not (jam.path or last.shared or last.recorded_holder):
        _close_if_alone(graph, jam.queue, finding)
    return finding


def _close_if_alone(graph: Graph, queue: list[Wait], finding: Finding) -> None:
    """With no one else left in the process, the holder must be among those who wait."""
    process = graph.threads[queue[0].waiter].process
    stuck = {
        *finding.victims,
        *(wait.waiter for wait in queue),
        *graph.case.behind(w.waiter for w in queue),
    }
    others = [
        t for t in graph.case.threads_of[process] if t.id not in stuck and t.state != "exited"
    ]
    if graph.case.snapshot.source == "text" or others or any(wait.timed for wait in queue):
        return
    if queue[0].kind in THREAD_LOCKS:
        finding.cause, finding.state, finding.evidence = "lock-cycle", "deadlock", "inferred"
        finding.details.append("Every thread of the process waits for it, so none can let it go")
        finding.advice = advice.SELF[:1] + finding.advice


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
