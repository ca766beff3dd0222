"""Where each rank stands in each process group, from timeouts, statuses and flight recorders."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from hangdog.diagnosis.logs.log import Log
from hangdog.model.events import Event

DEFAULT_GROUP = "0"
MAX_SIZE = 1 << 20
_POINT_TO_POINT = ("SEND", "RECV", "COALESCED")  # counted apart, and by each pair


@dataclass
class Standing:
    """One rank in one group."""

    rank: int | None  # global, where it is known
    member: int | None = None
    launched: int | None = None  # the number of its last collective
    waits_in: int | None = None  # the number of the one that has not ended
    calls: dict[int, Event] = field(default_factory=dict)  # by number
    event: Event | None = None  # the one to quote


@dataclass
class Group:
    name: str
    standings: list[Standing]
    size: int | None

    def waiting(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.waits_in is not None]


def read_groups(log: Log) -> list[Group]:
    """The groups whose ranks can be compared. Those that share a name are left out."""
    found: defaultdict[str, dict[object, Standing]] = defaultdict(dict)
    group_of: dict[object, str] = {}  # of a timeout, whose own line names none
    for event in log.of("collective-status"):
        name = event.word("group") or DEFAULT_GROUP
        standing = _standing(found[name], event)
        standing.launched = event.integer("launched")
        if (seq := event.integer("seq")) is not None:
            standing.waits_in = seq
            group_of[event.rank, event.integer("member"), seq] = name
    for event in log.of("collective-timeout"):
        if (seq := event.integer("seq")) is None:
            continue
        member = event.integer("member")
        name = group_of.get((event.rank, member, seq)) or event.word("group")
        in_default = member is None or event.rank in (None, member)
        # With no name to go by, the ranks of one subgroup differ from their members by one offset.
        name = name or (DEFAULT_GROUP if in_default else f"+{(event.rank or 0) - (member or 0)}")
        standing = _standing(found[name], event)
        if event.word("op") in _POINT_TO_POINT:
            standing.waits_in = standing.launched = None
        else:
            standing.waits_in = min(seq, standing.waits_in or seq)
            standing.calls[seq] = standing.event = event
    _add_recorders(log, found)
    groups = [_group(log, name, list(standings.values())) for name, standings in found.items()]
    return [group for group in groups if _distinct(group)]


def _standing(standings: dict[object, Standing], event: Event) -> Standing:
    member = event.integer("member")
    # Before PyTorch 2.2 a line has only the rank in its group.
    rank = member if event.rank is None else event.rank
    standing = standings.setdefault(event.source if rank is None else rank, Standing(rank))
    standing.member = standing.member if member is None else member
    standing.event = standing.event or event
    return standing


def _add_recorders(log: Log, found: defaultdict[str, dict[object, Standing]]) -> None:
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
    size = next(filter(None, map(_size_from, calls)), None)
    return Group(name, standings, size or (job_size(log) if name == DEFAULT_GROUP else None))


def _size_from(call: Event) -> int | None:
    """An all-gather's output is its input times the number of ranks."""
    small, large = sorted(call.integer(name) or 0 for name in ("numel_in", "numel_out"))
    gathers = call.word("op") in ("_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE")
    size = large // small if gathers and small and not large % small else call.integer("size")
    return size if size and 1 < size <= MAX_SIZE else None


def job_size(log: Log) -> int | None:
    """As far as NCCL's start-up lines show it."""
    sizes = [event.integer("size") or 0 for event in log.of("communicator")]
    return max((size for size in sizes if size <= MAX_SIZE), default=0) or None


def _distinct(group: Group) -> bool:
    members = [standing.member for standing in group.standings if standing.member is not None]
    return len(set(members)) == len(members)


def silent(reporting: Collection[int], size: int | None) -> list[int]:
    """The few who said nothing among many who did. Many silent ones mean a part of the log."""
    size = max(size or 0, max(reporting, default=0) + 1)
    if len(reporting) < 2 or size - len(reporting) > max(1, size // 4):
        return []
    return [number for number in range(size) if number not in reporting]
