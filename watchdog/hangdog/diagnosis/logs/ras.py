"""Launch counts from NCCL's RAS. It lists the smaller group, which may be the ranks ahead."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs.log import MAX_SIZE, MOST_LISTED, Log, quoted
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Cause, Finding, Link

ASK_AGAIN = (
    "Launch counts differ in a healthy job too. Ask RAS again in a few seconds and give `hangdog "
    "analyze` both answers: the same counts twice mean a hang."
)

Counts = dict[tuple[str, str], list[Event]]  # by communicator and operation


def answers(log: Log) -> list[list[Event]]:
    """What RAS said each time it was asked, oldest first."""
    found: defaultdict[object, list[Event]] = defaultdict(list)
    for event in log.events:
        if event.kind in ("ras-status", "launch-count", "peer-silent"):
            found[event.source, event.integer("query")].append(event)
    return list(found.values())


def find(log: Log) -> Iterator[Finding]:
    counts = [_counts(answer) for answer in answers(log)[-2:]]
    if not counts:
        return
    before, last = counts[0], counts[-1]
    lasting = {key: now for key, now in last.items() if _numbers(before[key]) == _numbers(now)}
    if lasting:
        yield _finding(log, lasting, confirmed=len(counts) > 1)


def _counts(answer: list[Event]) -> Counts:
    counts: Counts = defaultdict(list)
    for event in answer:
        if event.kind == "launch-count":
            counts[event.word("group"), event.word("op")].append(event)
    return counts


def _numbers(events: list[Event]) -> set[object]:
    return {(e.integer("member"), e.integer("members"), e.integer("launched")) for e in events}


def _unlisted(events: list[Event]) -> list[Event]:
    """The counts whose ranks RAS only numbers, because they are many."""
    listed = {event.integer("launched") for event in events if "member" in event.values}
    return [e for e in events if "members" in e.values and e.integer("launched") not in listed]


def _size(events: list[Event]) -> int:
    listed = {event.integer("member") for event in events} - {None}
    return len(listed) + sum(event.integer("members") or 0 for event in _unlisted(events))


def _launched(events: list[Event]) -> dict[int, int]:
    """Each member's count, as far as it is known."""
    members = ((event.integer("member"), event.integer("launched") or 0) for event in events)
    counts = {member: count for member, count in members if member is not None}
    rest, size = _unlisted(events), _size(events)
    if len(rest) == 1 and max(counts, default=size) < size <= MAX_SIZE:
        return dict.fromkeys(range(size), rest[0].integer("launched") or 0) | counts
    return counts


def _behind(events: list[Event]) -> set[int]:
    most = max(event.integer("launched") or 0 for event in events)
    return {member for member, count in _launched(events).items() if count < most}


def _finding(log: Log, lasting: Counts, *, confirmed: bool) -> Finding:
    group, op = max(lasting, key=lambda key: _size(lasting[key]))
    size = _size(lasting[group, op])
    operations = [op, *[name for other, name in lasting if other == group][:MOST_LISTED]]
    behind = {name: _behind(lasting[group, name]) for name in operations}
    # Each is ahead in one operation and behind in another: they called different ones.
    crossed = len(behind) > 1 and all(behind.values()) and not set.intersection(*behind.values())
    cause: Cause = "collective-mismatch" if crossed else "collective-missing-rank"
    members = behind[op]
    if crossed:
        members = min(behind.values(), key=len)
        members = members if 2 * len(members) < size else set()
    whole_job = all((event.integer("size") or 0) <= size for event in log.of("ras-status"))
    who = rank_label(behind[op]) if behind[op] else "some ranks"
    summary = f"{who} of communicator {group} launched fewer {op} operations than the rest"
    if not confirmed:
        log.case.gaps.append(ASK_AGAIN)
    return Finding(
        cause=cause,
        state="stall" if confirmed else "unknown",
        evidence="observed" if confirmed else "inferred",
        summary=summary + ", and more of another kind" * crossed,
        chain=_levels(_launched(lasting[group, op]), op),
        details=quoted(lasting[group, op]),
        advice=[
            *rank_advice.ADVICE[cause],
            "If the ranks are threads of one process, run `hangdog dump PID`: the rank that is "
            "ahead may hold the driver's lock.",
        ],
        ranks=sorted(members) if whole_job else [],
    )


def _levels(counts: dict[int, int], op: str) -> list[Link]:
    members: defaultdict[int, list[int]] = defaultdict(list)
    for member, count in counts.items():
        members[count].append(member)
    return [
        Link(rank_label(members[count]), f"launched {count} of {op}", "observed")
        for count in sorted(members)[:8]
    ]
