"""Ranks that called different collectives, or the same one with different sizes."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs import ascend
from hangdog.diagnosis.logs.groups import Group, read_groups
from hangdog.diagnosis.logs.log import Log, listed, quoted
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Finding, Link, State

# In the others, such as all-to-all and gather, the ranks' sizes may differ.
_SAME_SIZES = ("allreduce", "broadcast", "reduce", "allgatherbase", "reducescatterbase")

Sides = dict[str, dict[int | None, Event]]  # what was called, and by whom


def find(log: Log) -> Iterator[Finding]:
    if sides := _fingerprints(log):
        yield _finding(sides, "failed", "")
        return
    for group in read_groups(log):
        if found := _first_difference(group):
            seq, sides = found
            yield _finding(sides, "deadlock", f" as number {seq} of {group.name}")
            return
    if events := log.of("collective-mismatch") + ascend.with_code(log, ascend.ARGUMENTS_DIFFER):
        first = events[0]
        sizes = f"{first.word('got')} bytes arrived where {first.word('expected')} were expected"
        reason = sizes if "got" in first.values else first.word("detail") or first.word("code")
        yield Finding(
            cause="collective-mismatch",
            state="failed",
            evidence="observed",
            summary=f"the ranks' collectives or their arguments differ: {reason}",
            details=[*quoted(events), "The rank that notices need not be the odd one."],
            advice=rank_advice.ADVICE["collective-mismatch"],
        )


def _fingerprints(log: Log) -> Sides:
    events = log.of("collective-fingerprint")
    # Each message speaks first of its writer, which shows whose member is which rank.
    writers: dict[object, Event] = {}
    for event in events:
        writers.setdefault((event.source, event.line), event)
    rank_of = {e.integer("member"): e.rank for e in writers.values() if e.rank is not None}
    same = all(member == rank for member, rank in rank_of.items())
    by_number = len({e.word("call") for e in events}) == 1 < len({e.word("seq") for e in events})
    sides: Sides = defaultdict(dict)
    for event in events:
        member = event.integer("member")
        call = event.word("call") + f" as number {event.word('seq')}" * by_number
        sides[call][member if same else rank_of.get(member)] = event
    return sides


def _first_difference(group: Group) -> tuple[int, Sides] | None:
    # A log and a recorder spell one call differently, so each is compared with its own kind.
    calls: defaultdict[tuple[int, str], Sides] = defaultdict(lambda: defaultdict(dict))
    for standing in group.standings:
        for seq, event in standing.calls.items():
            calls[seq, event.kind][_call(event)][standing.rank] = event
    stuck = bool(group.waiting())
    for (seq, _), sides in sorted(calls.items()):
        states = {event.word("state") for side in sides.values() for event in side.values()}
        if len(sides) > 1 and (states != {"completed"} or stuck):
            return seq, sides
    return None


def _call(event: Event) -> str:
    op = event.word("op")
    if op.replace("_", "").lower() not in _SAME_SIZES:
        return op
    numel = event.word("numel_in")
    return f"{op} of {numel} elements" if numel else f"{op} {event.word('sizes')}".strip()


def _finding(sides: Sides, state: State, when: str) -> Finding:
    """The odd ranks are those outside a clear majority. With none, nobody is blamed."""
    ordered = sorted(sides.items(), key=lambda side: len(side[1]))
    *odd, (_, usual) = ordered
    clear = len(usual) > sum(len(side) for _, side in odd)
    ranks = [rank for _, side in odd for rank in side if rank is not None and clear]
    chain = [Link(_who(side), f"called {call}", "observed") for call, side in ordered[:8]]
    examples = [next(iter(side.values())) for _, side in ordered]
    callers = [
        f"{e.word('op')} is called in {e.word('caller')}" for e in examples if e.word("caller")
    ]
    calls = listed((f"{link.subject} {link.detail}" for link in chain), "; ")
    return Finding(
        cause="collective-mismatch",
        state=state,
        evidence="observed",
        summary=f"the ranks called different collectives{when}: {calls}",
        chain=chain,
        details=quoted(examples) + callers[:3],
        advice=rank_advice.ADVICE["collective-mismatch"],
        ranks=sorted(set(ranks)),
    )


def _who(side: dict[int | None, Event]) -> str:
    ranks = [rank for rank in side if rank is not None]
    return rank_label(ranks) if ranks else "a rank"
