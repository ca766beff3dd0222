"""Waits that lead back to where they began."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis.locks import advice, handover, words
from hangdog.diagnosis.locks.graph import Graph
from hangdog.model.report import Finding, Link, State
from hangdog.model.threads import Thread
from hangdog.model.waits import PROCESS_WAITS, Wait

# A timeout that is further off than this is a safety net, and no back-off.
BACK_OFF_SECONDS = 10
BACKING_OFF = (
    "{who} wait for each other with a short timeout, as a healthy back-off loop does too. If they "
    "get no work done, they may be trying again without letting go of their own locks."
)


def find(graph: Graph) -> Iterator[Finding]:
    """Cycles among threads come first: those through whole processes are less sure."""
    successors = {w.waiter: w.holders for w in graph.edges.values() if w.kind not in PROCESS_WAITS}
    yield from _judge_all(graph, successors)
    waiters: dict[str, list[str]] = defaultdict(list)
    free = [wait for wait in graph.edges.values() if wait.waiter not in graph.settled]
    for wait in free:
        waiters[graph.threads[wait.waiter].process].append(wait.waiter)
    if any(wait.kind in PROCESS_WAITS for wait in free):
        yield from _judge_all(graph, {w.waiter: _successors(graph, w, waiters) for w in free})


def _successors(graph: Graph, wait: Wait, waiters: dict[str, list[str]]) -> list[str]:
    if wait.kind not in PROCESS_WAITS:
        return wait.holders
    return [waiter for holder in wait.holders for waiter in waiters[graph.threads[holder].process]]


def _judge_all(graph: Graph, successors: dict[str, list[str]]) -> Iterator[Finding]:
    for members in cycles_in(successors):
        cycle = [graph.edges[member] for member in members]
        if not any(wait.kind in PROCESS_WAITS for wait in cycle):
            graph.settled.update(members)  # one that comes and goes is no lock held, either
        if finding := _judge(graph, cycle):
            yield finding


def cycles_in(successors: dict[str, list[str]]) -> Iterator[list[str]]:
    """Cycles that share no node, by a depth-first walk."""
    done: set[str] = set()
    for start in successors:
        path = {} if start in done else {start: iter(successors[start])}
        while path:
            node = next(reversed(path))
            following = next((n for n in path[node] if n in successors and n not in done), None)
            if following is None:
                done.add(path.popitem()[0])
            elif following in path:
                cycle = [path.popitem()[0]]
                while cycle[-1] != following:
                    cycle.append(path.popitem()[0])
                done.update(cycle)
                yield cycle[::-1]
            else:
                path[following] = iter(successors[following])


def _judge(graph: Graph, cycle: list[Wait]) -> Finding | None:
    timed = any(wait.timed for wait in cycle)
    state = _state_with_timeouts(graph, cycle) if timed else _state(graph, cycle)
    if state is None:
        return None
    case, members = graph.case, [wait.waiter for wait in cycle]
    victims = case.behind(members)
    finding = _finding(graph, cycle, state, victims)
    finding.advice += advice.TIMED * timed
    handover.doubt_if_unlocked(case, finding, cycle)
    if rescuers := _rescuers(graph, cycle, {*members, *victims}):
        if _is_ordinary(graph, cycle):
            return None
        idle = all(thread.motion in ("still", "polling") for thread in rescuers)
        finding.state = "stall" if idle and state != "unknown" else "unknown"
        finding.evidence = "inferred"
        label = case.label(*(thread.id for thread in rescuers))
        finding.details.append(f"Part of the wait is for a whole process, so {label} may end it")
    return finding


def _state(graph: Graph, cycle: list[Wait]) -> State | None:
    """None for a cycle that was never there, or that dissolves by itself."""
    threads = [graph.threads[wait.waiter] for wait in cycle]
    confirmed = all(wait.confirmed for wait in cycle)
    if graph.seen_once(cycle):
        return "deadlock" if confirmed and words.evidence_of(cycle) == "observed" else "unknown"
    # One still member pins the rest, however often signals wake those.
    if all(map(graph.lasting, cycle)) and any(thread.motion == "still" for thread in threads):
        return "stall" if _may_be_let_through(graph, cycle) else "deadlock"
    # Always there and yet never still: another thread keeps unlocking for its members.
    if not confirmed or all(map(graph.always_seen, cycle)):
        return None
    # It closed while we watched.
    held = all(len(graph.history(wait)) > 1 and graph.unchanged(wait, last=2) for wait in cycle)
    return "deadlock" if held and not all(graph.woke(t, last=2) for t in threads) else "unknown"


def _may_be_let_through(graph: Graph, cycle: list[Wait]) -> bool:
    """A mutex used as a semaphore shows only in wake-ups, which gVisor does not count."""
    thread = graph.threads[cycle[0].waiter]
    uncounted = thread.wakeups is None and graph.case.snapshot.source == "live"
    relocks = len(cycle) == 1 and cycle[0].kind == "mutex"
    return uncounted and relocks and bool(graph.can_act(thread.process, {thread.id}))


def _state_with_timeouts(graph: Graph, cycle: list[Wait]) -> State | None:
    """Never a deadlock, and from outside a healthy back-off loop looks much like an endless one."""
    if not all(map(graph.lasting, cycle)):
        return None
    motions = {(wait.timed, graph.threads[wait.waiter].motion) for wait in cycle}
    far_off = all((wait.time_left or 0) > BACK_OFF_SECONDS for wait in cycle if wait.timed)
    # A thread that backs off lets go of its own lock, which would wake the untimed one behind it.
    retries = motions == {(False, "still"), (True, "polling")}
    if far_off or retries or graph.work_pending:
        return "unknown" if graph.seen_once(cycle) else "stall"
    if all(map(graph.always_seen, cycle)):
        who = graph.case.label(*(wait.waiter for wait in cycle))
        graph.case.gaps.append(BACKING_OFF.format(who=who))
    return None


def _rescuers(graph: Graph, cycle: list[Wait], stuck: set[str]) -> list[Thread]:
    """Any thread of a process can unlock its files or end it."""
    processes = {
        graph.threads[holder].process
        for wait in cycle
        if wait.kind in PROCESS_WAITS
        for holder in wait.holders
    }
    return [thread for process in sorted(processes) for thread in graph.can_act(process, stuck)]


def _is_ordinary(graph: Graph, cycle: list[Wait]) -> bool:
    """A thread that queues behind a sibling's file lock, or a parent with other children."""
    wide = [wait for wait in cycle if wait.kind in PROCESS_WAITS]
    one_process = len({graph.threads[wait.waiter].process for wait in cycle}) == 1
    choice = any(wait.kind in ("waitpid", "pipe") and len(wait.holders) > 1 for wait in wide)
    return choice or (one_process and len(wide) == 1)


def _finding(graph: Graph, cycle: list[Wait], state: State, victims: list[str]) -> Finding:
    case, members = graph.case, [wait.waiter for wait in cycle]
    first, last = cycle[0], cycle[-1]
    if len(cycle) == 1:
        summary = f"{case.label(first.waiter)} waits for {words.noun(first)}, which it holds itself"
    else:
        summary = f"{case.label(*members)} wait for each other"
    cause = words.cause_of(cycle, "lock-cycle")
    if cause != "lock-cycle":
        through = next(w for w in cycle if w.kind == ("gil" if cause == "gil-cycle" else "loader"))
        summary += f", through {words.noun(through)}" * (len(cycle) > 1)
    end = Link(words.holder(case, last, first.waiter), "which closes the cycle", last.evidence)
    locks = sum(wait.kind not in ("join", "waitpid", "pipe") for wait in cycle)
    general = advice.SELF if len(cycle) == 1 else advice.ORDER if locks > 1 else []
    ordinary = locks > 1 and cause == "lock-cycle"
    return Finding(
        cause=cause,
        state=state,
        evidence=words.evidence_of(cycle),
        summary=summary,
        chain=words.chain(case, [first], cycle[1:], end),
        details=words.reasons(case, cycle) + words.behind(case, victims),
        advice=general + advice.for_kinds(cycle) if ordinary else advice.for_kinds(cycle) + general,
        threads=members,
        ranks=case.ranks(members),
        victims=victims,
    )
