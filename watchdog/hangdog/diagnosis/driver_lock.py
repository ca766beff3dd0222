"""Threads that wait for the CUDA driver's lock while its holder waits for a GPU."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis import gpus
from hangdog.diagnosis.case import Case, doing, if_lasting
from hangdog.diagnosis.cuda_advice import ADVICE, EAGER, TITLES
from hangdog.diagnosis.cuda_calls import blocks_launches, kind_of_call
from hangdog.diagnosis.driver_holder import LOCKS, Holder, holder_of
from hangdog.diagnosis.frames import api_calls, call_path, in_driver, is_driver, shows_nccl
from hangdog.model.report import Cause, Finding, Link, State
from hangdog.model.threads import Thread
from hangdog.model.waits import Wait


def find(case: Case) -> Iterator[Finding]:
    queues: dict[tuple[str, str | None], list[Wait]] = defaultdict(list)
    for wait in case.wait_of.values():
        if wait.kind in LOCKS and wait.waiter not in case.explained and not wait.abandoned:
            thread = case.threads[wait.waiter]
            if thread.motion != "moving" and in_driver(thread):
                queues[thread.process, wait.resource].append(wait)
    for waits in queues.values():
        holder = holder_of(case, waits)
        if holder is None:
            yield _unexplained(case, waits, None)
        elif holder.thread.motion == "moving" and not _slept_through(case, waits):
            continue
        elif (onward := case.wait_of.get(holder.thread.id)) and onward.holders:
            continue  # a chain of host locks: it is told where it ends or closes
        elif cause := _cause(case, holder.thread):
            yield _through_gpu(case, waits, holder, cause)
        else:
            yield _unexplained(case, waits, holder)


def _slept_through(case: Case, waits: list[Wait]) -> bool:
    """A lock that is released wakes a waiter."""
    return all(case.threads[wait.waiter].motion == "still" for wait in waits)


def _cause(case: Case, holder: Thread) -> Cause | None:
    if not in_driver(holder) or holder.motion == "moving":
        return None
    match kind_of_call(holder):
        case "launch" if blocks_launches(case.environment(holder)):
            return "cuda-launch-blocking"
        case "launch" | "load":
            return "cuda-lazy-loading"
        case "resource":
            return "cuda-implicit-sync"
        case None if not api_calls(holder) and gpus.readings(case, [holder]).spinning:
            return "cuda-driver-lock"  # the call has no name, but the GPU shows what it waits for
    return None


def _lock_chain(case: Case, waits: list[Wait], holder: Holder | None) -> list[Link]:
    first = waits[0]
    modes = {wait.mode for wait in waits}
    action = f"{first.mode}-lock" if len(modes) == 1 and first.mode else "lock"
    frames = case.threads[first.waiter].frames
    library = next(frame.module for frame in frames if is_driver(frame)) or "libcuda"
    verb = "wait" if len(waits) > 1 else "waits"
    chain = [
        Link(
            case.label(*(wait.waiter for wait in waits)),
            f"{verb} to {action} {first.resource or 'a lock'} in {library}",
            first.evidence,
        )
    ]
    if holder is None:
        return [*chain, Link("holder not known", first.reason or "", None, 1)]
    subject = f"held by {case.label(holder.thread.id)}"
    return [*chain, Link(subject, doing(holder.thread), holder.evidence, 1)]


def _about_holder(case: Case, holder: Holder) -> list[str]:
    label, place = case.label(holder.thread.id), call_path(holder.thread)
    details = [f"{label} made the call from {place}"] if place else []
    if holder.reason:
        details.append(f"{label} is taken for the holder because {holder.reason}")
    return details


def _through_gpu(case: Case, waits: list[Wait], holder: Holder, cause: Cause) -> Finding:
    thread = holder.thread
    waiters = [wait.waiter for wait in waits]
    readings = gpus.readings(case, [thread])
    gpu = gpus.gpu_label(readings.spinning) if len(readings.spinning) == 1 else "its GPU"
    why = "it polls inside the driver, in a call that waits for running kernels"
    case.inferred_waits.append(Wait(thread.id, "gpu", gpu, evidence="inferred", reason=why))
    chain = _lock_chain(case, waits, holder)
    seen = str(readings).removeprefix(f"{gpu} ")
    chain.append(Link(f"waiting for {gpu}", seen, "inferred", 2))
    details = _about_holder(case, holder)
    state: State = "stall"
    if readings.at_work:
        details.append("Its GPUs show memory traffic, so a long kernel may still end the wait")
    else:
        chain.append(Link(f"whose collective waits for {case.label(*waiters)}", "", "inferred", 3))
        why = "a collective's kernel spins until every rank has launched it"
        case.inferred_waits.append(Wait(thread.id, "collective", gpu, waiters, "inferred", why))
        if _runs_collectives(case, thread) or (readings.spinning and readings.idle):
            state = "deadlock"
        elif case.snapshot.source != "text":
            details.append("No NCCL and no ranks were seen: the kernel may be one that ends")
    eager = case.environment(thread).get("CUDA_MODULE_LOADING") == "EAGER"
    if eager and cause == "cuda-lazy-loading":
        details.append("CUDA_MODULE_LOADING=EAGER is set, but cuBLASLt loads at first use anyway")
    return Finding(
        cause=cause,
        state=if_lasting(state, [thread]),
        evidence="inferred",
        summary=TITLES[cause],
        chain=chain,
        details=details,
        advice=[line for line in ADVICE[cause] if not (eager and line is EAGER)],
        threads=[thread.id],
        ranks=case.ranks([thread.id]),
        victims=list(dict.fromkeys(waiters + case.behind([thread.id, *waiters]))),
    )


def _runs_collectives(case: Case, holder: Thread) -> bool:
    process = case.processes.get(holder.process)
    threads = case.threads_of[holder.process]
    return (
        any("nccl" in library.module for library in (process.libraries if process else ()))
        or len({thread.rank for thread in threads} - {None}) > 1
        or any(map(shows_nccl, threads))
    )


def _unexplained(case: Case, waits: list[Wait], holder: Holder | None) -> Finding:
    waiters = [wait.waiter for wait in waits]
    holders = [holder.thread.id] if holder else []
    advice = ADVICE["cuda-driver-lock"]
    return Finding(
        cause="cuda-driver-lock",
        state=if_lasting("stall", (case.threads[waiter] for waiter in waiters)),
        evidence=holder.evidence if holder else waits[0].evidence,
        summary=TITLES["cuda-driver-lock"],
        chain=_lock_chain(case, waits, holder),
        details=_about_holder(case, holder) if holder else [],
        advice=["Read the holder's stack, below.", *advice[1:]] if holder else advice,
        threads=holders,
        ranks=case.ranks(holders),
        victims=list(dict.fromkeys(waiters + case.behind(waiters))),
    )
