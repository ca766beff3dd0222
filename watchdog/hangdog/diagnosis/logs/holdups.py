"""Who waits in which collective, and who has not reached it. Those that time out are victims."""

from msgspec import Struct
from msgspec.structs import replace

from hangdog.diagnosis.logs import ascend
from hangdog.diagnosis.logs.groups import Group, Standing, read_groups, silent
from hangdog.diagnosis.logs.log import Log, ranks_of
from hangdog.model.events import Event
from hangdog.model.waits import Evidence

SILENT = "Its peers reported and it did not. If this is only part of the evidence, check the rest."
# No rank gets this far past a collective that another has not come out of.
MOST_AHEAD = 64


class Holdup(Struct):
    what: str
    waiting: list[int]
    events: list[Event]
    missing: list[int] = []
    evidence: Evidence = "inferred"
    reason: str = ""
    everyone: bool = False  # the whole group is in it


def read_holdups(log: Log) -> list[Holdup]:
    timeouts = log.of("collective-timeout") + ascend.with_code(log, ascend.WAITED_FOR_PEER)
    if named := log.of("missing-ranks"):
        telling = max(named, key=lambda event: "ranks" in event.values)
        return [_named(telling, named + timeouts)]
    dumped = set(ranks_of(log.of("flight-recorder")))
    holdups = [holdup for group in read_groups(log) if (holdup := _in_group(log, group, dumped))]
    pairs = [event for event in log.of("collective-call") if "p2p" in event.values]
    return holdups or _unnumbered(log, timeouts or log.of("collective-status") or pairs)


def _named(event: Event, reports: list[Event]) -> Holdup:
    ranks = [int(word) for word in event.word("ranks").replace(",", " ").split() if len(word) < 10]
    what = event.word("op") or f"collective {event.word('seq')}"
    waiting = sorted({*ranks_of(reports)}.difference(ranks))
    return Holdup(what, waiting, [event], ranks, "observed")


def _in_group(log: Log, group: Group, dumped: set[int]) -> Holdup | None:
    waiting = group.waiting() or _ended_ahead(group)
    if not waiting:
        return None
    numbers = [standing.waits_in or standing.launched or 0 for standing in waiting]
    seq, last = min(numbers), max(numbers)
    behind = [s for s in group.standings if s.launched is not None and s.launched < seq]
    events = [standing.event for standing in waiting[:1] + behind[:1] if standing.event]
    call = next((s.calls[seq].word("op") for s in waiting if seq in s.calls), "collective")
    holdup = Holdup(f"{call} number {seq} of {group.name}", _ranks(waiting), events)
    if behind:
        reason = f"Its last collective there is number {behind[0].launched}."
        evidence: Evidence = "observed" if group.waiting() else "inferred"
        return replace(holdup, missing=_ranks(behind), evidence=evidence, reason=reason)
    # A recorder may hold only unfinished calls, so a rank that is behind shows none.
    if idle := sorted(dumped.intersection(group.ranks).difference(_ranks(group.standings))):
        reason = "Its flight recorder has no call in that group."
        return replace(holdup, missing=idle, evidence="observed", reason=reason)
    recorded = [s.calls[seq].word("state") for s in group.standings if seq in s.calls]
    if "ended" in recorded and all(recorded):
        return None  # gloo retires a call a moment after it has returned
    if last - seq > MOST_AHEAD:  # so these are different groups, which old releases do not name
        return replace(holdup, what="collectives of different groups")
    if absent := _absent(group, log.ranks_seen):
        return replace(holdup, missing=absent, reason=SILENT)
    if last == seq:
        return replace(holdup, everyone=len(waiting) == group.size)
    # They wait in different collectives: those in an earlier one hold up the rest.
    early = _ranks([s for s, number in zip(waiting, numbers, strict=True) if number < last])
    ahead = sorted({*holdup.waiting}.difference(early))
    what = f"collective number {last} of {group.name}"
    return Holdup(what, ahead, events, early, reason=f"It never came out of {holdup.what}.")


def _ended_ahead(group: Group) -> list[Standing]:
    """gloo's recorder shows a call that timed out as ended. It cannot have, if one never began."""
    numbers = {standing.launched or 0 for standing in group.standings}
    last = max(numbers)
    ahead = [
        s for s in group.standings if last in s.calls and s.calls[last].word("state") == "ended"
    ]
    return ahead if numbers == {last - 1, last} else []


def _absent(group: Group, ranks_seen: int) -> list[int]:
    """The global ranks of the few members of which nothing was heard."""
    if group.ranks:
        heard = set(_ranks(group.standings))
        places = {place for place, rank in enumerate(group.ranks) if rank in heard}
        return [group.ranks[place] for place in silent(places, group.size)]
    pairs = ((standing.member, standing.rank) for standing in group.standings)
    known = {member: rank for member, rank in pairs if member is not None and rank is not None}
    whole_job = all(member == rank for member, rank in known.items())
    members = silent(known.keys(), group.size, at_least=ranks_seen * whole_job)
    if not members:
        return []
    # A group's ranks are nearly always evenly spaced.
    low, high = min(known), max(known)
    step = (known[high] - known[low]) // (high - low)
    start = known[low] - low * step
    regular = start >= 0 and step > 0 and all(start + m * step == r for m, r in known.items())
    return [start + member * step for member in members] if regular else []


def _unnumbered(log: Log, events: list[Event]) -> list[Holdup]:
    """gloo and HCCL number no collective, so only silence can show who is missing."""
    if not events:
        return []
    if events[0].kind == "collective-status":  # these only heard of a timeout elsewhere
        reporters = {e.rank if "own" in e.values else e.integer("reporter") for e in events}
        return [Holdup("a collective", sorted(r for r in reporters if r is not None), events)]
    members = {member for event in events if (member := event.integer("member")) is not None}
    waiting = ranks_of(events) or sorted(members)
    heard = {*waiting, *ranks_of(log.of("peer-closed"))}
    timed_out = events[0].kind != "collective-call"
    absent = silent(heard, log.job_size, at_least=log.ranks_seen) if timed_out else []
    what = events[0].word("op") or "a collective"
    return [Holdup(what, waiting, events, absent, reason=SILENT)]


def _ranks(standings: list[Standing]) -> list[int]:
    return sorted(standing.rank for standing in standings if standing.rank is not None)
