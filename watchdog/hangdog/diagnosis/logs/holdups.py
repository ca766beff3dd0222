"""Who waits in which collective, and who has not reached it. Those that time out are victims."""

from msgspec import Struct
from msgspec.structs import replace

from hangdog.diagnosis.logs import ascend
from hangdog.diagnosis.logs.groups import Group, Standing, job_size, read_groups, silent
from hangdog.diagnosis.logs.log import Log, ranks_of
from hangdog.model.events import Event
from hangdog.model.waits import Evidence

SILENT = "Its peers reported and it did not. If this is only part of the evidence, check the rest."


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
        return [_named(named[0], timeouts)]
    holdups = [holdup for group in read_groups(log) if (holdup := _in_group(group))]
    pairs = [event for event in log.of("collective-call") if "p2p" in event.values]
    return holdups or _unnumbered(log, timeouts or log.of("collective-status") or pairs)


def _named(event: Event, timeouts: list[Event]) -> Holdup:
    ranks = [int(word) for word in event.word("ranks").replace(",", " ").split() if len(word) < 10]
    what = event.word("op") or f"collective {event.word('seq')}"
    waiting = sorted({*ranks_of([event, *timeouts])}.difference(ranks))
    return Holdup(what, waiting, [event], ranks, "observed")


def _in_group(group: Group) -> Holdup | None:
    waiting = group.waiting() or _ended_ahead(group)
    if not waiting:
        return None
    numbers = [standing.waits_in or standing.launched or 0 for standing in waiting]
    seq = min(numbers)
    behind = [s for s in group.standings if s.launched is not None and s.launched < seq]
    events = [standing.event for standing in waiting[:1] + behind[:1] if standing.event]
    call = next((s.calls[seq].word("op") for s in waiting if seq in s.calls), "collective")
    holdup = Holdup(f"{call} number {seq} of group {group.name}", _ranks(waiting), events)
    if behind:
        reason = f"Its last collective there is number {behind[0].launched}."
        evidence: Evidence = "observed" if group.waiting() else "inferred"
        return replace(holdup, missing=_ranks(behind), evidence=evidence, reason=reason)
    if max(numbers) > seq:
        return _spread(group, waiting, holdup, max(numbers))
    recorded = [s.calls[seq].word("state") for s in group.standings if seq in s.calls]
    if "ended" in recorded and all(recorded):
        return None  # gloo retires a call a moment after it has returned
    if absent := _absent(group):
        return replace(holdup, missing=absent, reason=SILENT)
    return replace(holdup, everyone=len(waiting) == group.size)


def _ended_ahead(group: Group) -> list[Standing]:
    """gloo's recorder shows a call that timed out as ended. It cannot have, if one never began."""
    numbers = {standing.launched or 0 for standing in group.standings}
    last = max(numbers)
    ahead = [
        s for s in group.standings if last in s.calls and s.calls[last].word("state") == "ended"
    ]
    return ahead if numbers == {last - 1, last} else []


def _spread(group: Group, waiting: list[Standing], holdup: Holdup, last: int) -> Holdup:
    """Ranks wait in different collectives of one group: those in the earlier hold up the rest."""
    early = _ranks([standing for standing in waiting if standing.waits_in != last])
    ahead = _ranks([standing for standing in waiting if standing.waits_in == last])
    if absent := _absent(group):
        return replace(holdup, missing=absent, reason=SILENT)
    what = f"collective number {last} of group {group.name}"
    return Holdup(what, ahead, holdup.events, early, reason=f"It never came out of {holdup.what}.")


def _absent(group: Group) -> list[int]:
    """The global ranks of the few members of which nothing was heard."""
    known = {
        s.member: s.rank for s in group.standings if s.member is not None and s.rank is not None
    }
    if not known:  # a recorder knows only global ranks, and its group's first and last
        call = next((e for s in group.standings for e in s.calls.values()), None)
        first, last = (call and call.integer(name) for name in ("first_rank", "last_rank"))
        if not isinstance(first, int) or not isinstance(last, int) or not group.size:
            first, last = 0, (group.size or 2) - 1
        step = max(1, (last - first) // ((group.size or 2) - 1))
        known = {(rank - first) // step: rank for rank in _ranks(group.standings)}
    members = silent(known.keys(), group.size)
    if not members:
        return []
    low, high = min(known), max(known)
    step = (known[high] - known[low]) // (high - low)
    start = known[low] - low * step
    regular = start >= 0 and step > 0 and all(start + m * step == r for m, r in known.items())
    return [start + member * step for member in members] if regular else []


def _unnumbered(log: Log, events: list[Event]) -> list[Holdup]:
    """gloo and HCCL number no collective, so only silence can show who is missing."""
    if not events:
        return []
    ranks = ranks_of(events) or sorted(
        {m for e in events if (m := e.integer("member")) is not None}
    )
    if events[0].kind == "collective-status":  # these only heard of a timeout elsewhere
        return [
            Holdup("a collective", [r for e in events if (r := e.integer("reporter"))][:1], events)
        ]
    heard = {*ranks, *ranks_of(log.of("peer-closed"))}
    size = job_size(log) or max(ranks_of(log.of("exit")), default=0) + 1
    return [
        Holdup(
            events[0].word("op") or "a collective",
            ranks,
            events,
            silent(heard, size),
            reason=SILENT,
        )
    ]


def _ranks(standings: list[Standing]) -> list[int]:
    return sorted(standing.rank for standing in standings if standing.rank is not None)
