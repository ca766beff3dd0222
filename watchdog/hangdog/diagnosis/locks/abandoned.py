"""A lock whose holder has exited, or stayed behind in the parent of a fork."""

from collections.abc import Iterator

from hangdog.diagnosis.locks import advice, handover, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding, Link, State
from hangdog.model.waits import Wait


def find(graph: Graph) -> Iterator[Finding]:
    for queue in graph.queues(wait for wait in graph.edges.values() if wait.abandoned):
        states = {_state(graph, wait) for wait in queue}
        if states != {None}:
            finding = _finding(graph, queue, "deadlock" if "deadlock" in states else "unknown")
            handover.doubt_if_unlocked(graph.case, finding, queue)
            yield finding


def _state(graph: Graph, wait: Wait) -> State | None:
    """A holder that lets go and exits during a scan looks the same, but only that once."""
    if wait.evidence == "inferred":
        lasts = graph.threads[wait.waiter].motion == "still"
        return "deadlock" if lasts else "unknown" if graph.seen_once([wait]) else None
    if len(graph.history(wait)) > 1 and graph.unchanged(wait, last=2):
        return "deadlock"
    if wait.confirmed:
        return "deadlock" if graph.seen_once([wait]) else "unknown"
    return "unknown" if graph.case.snapshot.source == "text" else None


def _finding(graph: Graph, queue: list[Wait], state: State) -> Finding:
    case, first = graph.case, queue[0]
    waiters = [wait.waiter for wait in queue]
    victims = case.behind(waiters)
    if first.abandoned == "forked":
        fate, lines = "stayed behind in the parent of a fork", advice.FORKED
    else:
        fate, lines = "exited", advice.EXITED_SHARED if first.shared else advice.EXITED
    who = f"thread {first.recorded_holder}" if first.recorded_holder else "a thread"
    return Finding(
        cause="lock-abandoned",
        state=state,
        evidence=first.evidence,
        summary=f"{words.noun(first)} is still held by {who}, which {fate}",
        chain=words.chain(
            case, queue, [], Link(f"held by {who}", first.reason or fate, first.evidence)
        ),
        details=words.behind(case, victims),
        advice=list(lines),
        victims=waiters + victims,
    )
