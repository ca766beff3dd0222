"""Launch counts from NCCL's RAS. It lists the smaller group, which may be the ranks ahead."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis import rank_advice
from hangdog.diagnosis.logs.log import MAX_SIZE, Log, quoted
from hangdog.model.events import Event
from hangdog.model.labels import rank_label
from hangdog.model.report import Cause, Finding, Link

ASK_AGAIN = (
    "Launch counts differ in a healthy job too. Ask RAS again in a few seconds and give `hangdog "
    "analyze` both answers: the same counts twice mean a hang."
)

Counts = dict[tuple[str, str], list[Event]]  # by communicator and operation


def find(log: Log) -> Iterator[Finding]:
    answers: defaultdict[object, Counts] = defaultdict(lambda: defaultdict(list))
    for event in log.events:
        if event.kind in ("ras-status", "launch-count"):
            # An answer that was not read from a file has no line numbers, and one time.
            asked = None if event.line else event.time
            counts = answers[event.source, event.integer("query"), asked]
            if event.kind == "launch-count":
                counts[event.word("group"), event.word("op")].append(event)
    if not answers:
        return
    *before, last = answers.values()
    lasting = {
        key: events
        for key, events in last.items()
        if not before or _numbers(before[-1].get(key, [])) == _numbers(events)
    }
    if lasting:
        yield _finding(log, lasting, confirmed=bool(before))


def _numbers(events: list[Event]) -> set[object]:
    return {(e.integer("member"), e.integer("members"), e.integer("launched")) for e in events}


def _launched(events: list[Event]) -> tuple[dict[int, int], int]:
    """Each member's count, as far as it is known, and the number of members."""
    counts = {
        m: e.integer("launched") or 0 for e in events if (m := e.integer("member")) is not None
    }
    levels = set(counts.values())
    unlisted = [e for e in events if "members" in e.values and e.integer("launched") not in levels]
    size = len(counts) + sum(event.integer("members") or 0 for event in unlisted)
    if len(unlisted) == 1 and max(counts, default=MAX_SIZE) < size <= MAX_SIZE:
        counts = dict.fromkeys(range(size), unlisted[0].integer("launched") or 0) | counts
    return counts, size


def _finding(log: Log, lasting: Counts, *, confirmed: bool) -> Finding:
    known = {key: _launched(events) for key, events in lasting.items()}
    (group, op), (_, size) = max(known.items(), key=lambda item: item[1][1])
    behind: dict[str, set[int]] = {}
    for (other, name), (counts, _) in known.items():
        if other == group:
            most = max(event.integer("launched") or 0 for event in lasting[group, name])
            behind[name] = {member for member, count in counts.items() if count < most}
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
        chain=_levels(known[group, op][0], op),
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
