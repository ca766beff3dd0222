"""Ranks that wait inside CUDA or a collective with no host lock: who is missing, who differs."""

from collections.abc import Iterator

from hangdog.diagnosis import cuda_advice, gpus
from hangdog.diagnosis import rank_words as words
from hangdog.diagnosis.case import Case, doing
from hangdog.diagnosis.cuda_calls import blocks_launches, kind_of_call
from hangdog.diagnosis.frames import caller, shows_nccl
from hangdog.diagnosis.positions import Position, can_join, inside_of, jobs
from hangdog.diagnosis.signs import sign_of
from hangdog.model.labels import rank_label
from hangdog.model.report import Cause, Finding, Link, State
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait

MOST_RANKS = 1 << 20
ABSENT = "Not in this report: {who}. A rank that has died, or hangs on another node, holds up all."
OTHER_RANKS = (
    "{who} inside {call}, which is normal for a moment. To see why it lasts, collect every rank: "
    "`hangdog dump LAUNCHER_PID` on each node, or `hangdog dump --slurm-job ID`."
)


def find(case: Case) -> Iterator[Finding]:
    for job in jobs(case):
        waiting = [position for position in job if position.inside]
        peers = [position.thread for position in waiting]
        outside = [p for p in job if not p.inside and can_join(case, p.thread, peers)]
        if all(thread.motion == "moving" for thread in peers):
            continue
        if any(p.thread.id in case.explained and p.inside == "cuda" for p in waiting):
            continue  # the driver's lock, or a stopped process, already accounts for the wait
        if finding := _judge(case, waiting, outside):
            yield finding


def _judge(case: Case, waiting: list[Position], outside: list[Position]) -> Finding | None:
    stuck = [position for position in waiting if position.thread.motion != "moving"]
    kinds = {position.inside for position in stuck}
    if "abort" in kinds:
        return words.blameless(case, "peer-lost", stuck, "a communicator is being aborted")
    if dead := [position for position in outside if position.thread.state == "exited"]:
        return _missing(case, "peer-lost", "failed", stuck, dead, "exited")
    if len(stuck) < len(waiting):
        return None  # a rank that keeps calling CUDA is at work, and may yet arrive
    if missing := [p for p in outside if "cuda" not in kinds or _surely_outside(p.thread)]:
        return _for_missing(case, stuck, missing)
    if kinds == {"bootstrap"}:
        return words.blameless(case, "bootstrap-network", stuck, "the ranks cannot connect")
    if len(stuck) == 1 and not stuck[0].thread.motion:
        who = f"{words.who(case, stuck)} waits"
        case.gaps.append(OTHER_RANKS.format(who=who, call=stuck[0].call or "CUDA"))
        return None
    if "cuda" in kinds:
        return _on_gpus(case, stuck)
    return _mismatch(case, stuck) or words.blameless(
        case, "no-progress", stuck, "every rank in this report waits in the same collective"
    )


def _surely_outside(thread: Thread) -> bool:
    """Python frames alone cannot show it: any line may be a launch that blocks, and that spins."""
    return bool(thread.frames) or thread.state == "sleeping" or sign_of(thread) is not None


def _for_missing(case: Case, stuck: list[Position], missing: list[Position]) -> Finding | None:
    threads = [position.thread for position in missing]
    late = {thread.id for thread in threads}
    ranks = {thread.rank for thread in threads}
    for finding in case.findings:
        ours = late.intersection(finding.threads) or ranks.issubset(finding.ranks)
        if ours and finding.state == "slow":
            finding.victims += [position.thread.id for position in stuck]
            finding.details.append(f"Waiting for it meanwhile: {words.who(case, stuck)}")
            case.explained.update(finding.victims)
            return None
    state: State = "slow" if all(_works(case, thread) for thread in threads) else "stall"
    verb = "has" if len(missing) == 1 else "have"
    return _missing(
        case, "collective-missing-rank", state, stuck, missing, f"{verb} not reached the collective"
    )


def _works(case: Case, thread: Thread) -> bool:
    """Busy in changing places in every sample, and not in a server's idle loop."""
    if thread.motion != "moving":
        return False
    views = case.views(thread)
    if any((sign := sign_of(view)) and sign.activity == "idle" for view in views):
        return False
    return any(inside_of(view).inside for view in views) or all(
        view.state in ("running", "blocked") for view in views
    )


def _missing(
    case: Case, cause: Cause, state: State, stuck: list[Position], late: list[Position], what: str
) -> Finding:
    holders = [position.thread.id for position in late]
    why = "it is outside the call in which its peers wait"
    for position in stuck:
        wait = Wait(position.thread.id, "collective", position.call, holders, "inferred", why)
        case.inferred_waits.append(wait)
    chain = words.chain(case, stuck) + [
        Link(f"for {words.who(case, group)}", text, "inferred", 1)
        for text, group in words.grouped(late, [doing(position.thread) for position in late])
    ]
    place = caller(late[0].thread)
    summary = f"{words.who(case, late)} {what}" + (f": it is in {place}" if place else "")
    return words.finding(case, cause, state, summary, chain, holders, stuck)


def _mismatch(case: Case, stuck: list[Position]) -> Finding | None:
    calls = [position.call or "" for position in stuck]
    if "a collective" in calls or {"send", "recv"} & set(calls):
        return None  # unnamed, or point to point, where the two sides differ by design
    groups = words.grouped(stuck, calls)
    if len(groups) == 1:
        return None
    (usual, most), (_, next_most), *_ = groups
    # With no majority there is no telling which side is wrong.
    odd = [p for _, group in groups[1:] for p in group] if len(most) > len(next_most) else []
    if odd:
        place = caller(odd[0].thread)
        summary = f"{words.who(case, odd)} called {odd[0].call}" + (f" in {place}" if place else "")
        summary += f" where {words.who(case, most)} called {usual}"
    else:
        summary = "the ranks called different collectives: " + ", ".join(c for c, _ in groups)
    culprits = [position.thread.id for position in odd]
    for position in most if odd else ():
        why = "it waits in another collective"
        case.inferred_waits.append(
            Wait(position.thread.id, "collective", usual, culprits, "inferred", why)
        )
    return words.finding(
        case, "collective-mismatch", "stall", summary, words.chain(case, stuck), culprits, stuck
    )


def _on_gpus(case: Case, stuck: list[Position]) -> Finding:
    threads = [position.thread for position in stuck]
    readings = gpus.readings(case, threads)
    why = "it waits inside CUDA"
    for thread in threads:
        case.inferred_waits.append(Wait(thread.id, "gpu", evidence="inferred", reason=why))
    chain = [*words.chain(case, stuck), Link("for the GPU", str(readings), "inferred", 1)]
    blocked = [
        thread.id
        for thread in threads
        if blocks_launches(case.environment(thread))
        and kind_of_call(thread) == "launch"
        and shows_nccl(thread)
    ]
    cause: Cause = "cuda-launch-blocking" if blocked else "gpu-kernel-stuck"
    summary = cuda_advice.TITLES.get(cause, "every rank in this report waits for its GPU")
    state: State = "unknown" if readings.at_work else "stall"
    finding = words.finding(case, cause, state, summary, chain, blocked, stuck)
    if absent := _absent(case, threads):
        case.gaps.append(ABSENT.format(who=rank_label(absent)))
    if readings.at_work:
        finding.details.append("The GPUs show memory traffic: this may be a long, healthy kernel")
    return finding


def _absent(case: Case, threads: list[Thread]) -> list[int]:
    """The ranks that the job must have, by the numbers of the others or by its WORLD_SIZE."""
    ranks = {thread.rank for thread in case.threads.values() if thread.rank is not None}
    size = case.environment(threads[0]).get("WORLD_SIZE", "")
    count = int(size) if size.isdecimal() and len(size) < 7 else max(ranks, default=0)
    return sorted(set(range(min(count, MOST_RANKS))) - ranks) if ranks else []
