"""Where each rank stands in each process group, from timeouts, statuses and flight recorders."""

import re
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from hangdog.diagnosis.logs.log import MAX_SIZE, Log
from hangdog.model.events import Event

DEFAULT_GROUP = "0"
_POINT_TO_POINT = ("SEND", "RECV", "COALESCED")  # counted apart, and by each pair


class Standing(Struct):
    """One rank in one group."""

    rank: int | None  # global, where it is known
    member: int | None = None
    launched: int | None = None  # the number of its last collective
    waits_in: int | None = None  # the number of the one that has not ended
    calls: dict[int, Event] = {}  # by number
    event: Event | None = None  # the one to quote


class Group(Struct):
    name: str  # as in "number 5 of the default group"
    standings: list[Standing]
    size: int | None
    ranks: list[int] = []  # all its members, where a flight recorder lists them

    def waiting(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.waits_in is not None]


Found = defaultdict[str, dict[object, Standing]]  # by group, then by rank


def read_groups(log: Log) -> list[Group]:
    """The groups whose ranks can be compared. Those that share a name are left out."""
    found: Found = defaultdict(dict)
    events = _with_true_ranks(log.of("collective-status", "collective-timeout"))
    _add_statuses([event for event in events if event.kind == "collective-status"], found)
    _add_timeouts(events, found)
    _add_recorders(log, found)
    groups = [_group(log, name, list(standings.values())) for name, standings in found.items()]
    return [group for group in groups if _distinct(group)]


def _with_true_ranks(events: list[Event]) -> list[Event]:
    timeouts = {(e.rank, e.word("seq"), e.word("member")) for e in events if "op" in e.values}
    ranked = {timeout for timeout in timeouts if timeout[0] is not None}
    if len({timeout[:2] for timeout in ranked}) < len(ranked):
        # Several ranks share a prefix, which then numbers their node.
        return [replace(event, rank=None) for event in events]
    # The C++ runtime repeats a rank's message without its prefix.
    return [event for event in events if event.rank is not None] if ranked else events


def _add_statuses(statuses: list[Event], found: Found) -> None:
    for event in statuses:
        standing = _standing(found[event.word("group") or DEFAULT_GROUP], event)
        launched, completed = event.integer("launched") or 0, event.integer("completed") or 0
        standing.launched = launched
        oldest = completed + 1 if launched > completed else None
        standing.waits_in = event.integer("seq") or standing.waits_in or oldest


def _add_timeouts(events: list[Event], found: Found) -> None:
    """A timeout's own line names no group, but the status that follows it does."""
    named = {(e.rank, e.word("member"), e.word("seq")): e for e in events if "group" in e.values}
    for event in events:
        seq, member = event.integer("seq"), event.integer("member")
        if event.kind != "collective-timeout" or seq is None:
            continue
        name = named.get((event.rank, event.word("member"), str(seq)), event).word("group")
        # With no name to go by, the ranks of one subgroup differ from its members by one offset.
        offset = 0 if member is None or event.rank is None else event.rank - member
        standing = _standing(found[name or (f"+{offset}" if offset else DEFAULT_GROUP)], event)
        if event.word("op") in _POINT_TO_POINT:
            standing.waits_in = standing.launched = None
        else:
            standing.waits_in = min(seq, standing.waits_in or seq) if standing.calls else seq
            standing.calls[seq] = standing.event = event


def _standing(standings: dict[object, Standing], event: Event) -> Standing:
    member = event.integer("member")
    # Before PyTorch 2.2 a line has only the rank in its group.
    rank = member if event.rank is None else event.rank
    standing = standings.setdefault(event.source if rank is None else rank, Standing(rank))
    standing.member = standing.member if member is None else member
    standing.event = standing.event or event
    return standing


def _add_recorders(log: Log, found: Found) -> None:
    for event in log.of("collective-call"):
        seq = event.integer("seq") or 0
        if "p2p" in event.values:
            continue
        standing = _standing(found[event.word("group")], event)
        standing.calls[seq] = standing.event = event
        standing.launched = max(seq, standing.launched or 0)
        if event.word("state") == "pending":
            standing.waits_in = seq


def _group(log: Log, name: str, standings: list[Standing]) -> Group:
    calls = [event for standing in standings for event in standing.calls.values()]
    ranks = _unfolded(next(filter(None, (call.word("members") for call in calls)), ""))
    size = len(ranks) or next(filter(None, map(_size_from, calls)), None)
    if name == DEFAULT_GROUP:
        return Group("the default group", standings, size or log.job_size, ranks)
    return Group("a subgroup" if name.startswith("+") else f"group {name}", standings, size, ranks)


def _unfolded(members: str) -> list[int]:
    runs = re.findall(r"(\d{1,7}):(\d{1,7}):([1-9]\d{0,6})", members)
    return [rank for start, stop, step in runs for rank in range(int(start), int(stop), int(step))]


def _size_from(call: Event) -> int | None:
    """An all-gather's output is its input times the number of ranks."""
    small, large = sorted(call.integer(name) or 0 for name in ("numel_in", "numel_out"))
    gathers = call.word("op") in ("_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE")
    size = large // small if gathers and small and not large % small else 0
    return size if 1 < size <= MAX_SIZE else None


def _distinct(group: Group) -> bool:
    members = [standing.member for standing in group.standings if standing.member is not None]
    return len(set(members)) == len(members)


def silent(reporting: Collection[int], size: int | None, *, at_least: int = 0) -> list[int]:
    """The few who said nothing among many who did. Many silent ones mean a part of the log."""
    if len(reporting) < (2 if size else 3):
        return []
    for guess in (size or at_least, size or 0):
        total = max(guess, max(reporting) + 1)
        if total - len(reporting) <= max(1, total // 4):
            return [number for number in range(total) if number not in reporting]
    return []
