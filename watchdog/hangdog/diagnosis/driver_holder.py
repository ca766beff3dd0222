"""Who holds the CUDA driver's lock: read from the lock, or else inferred from the stacks."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.frames import is_driver
from hangdog.diagnosis.idle import is_helper
from hangdog.model.threads import Thread
from hangdog.model.waits import Evidence, Wait

LOCKS = ("rwlock", "mutex")


class Holder(NamedTuple):
    thread: Thread
    evidence: Evidence
    reason: str | None = None


def holder_of(case: Case, waits: list[Wait]) -> Holder | None:
    for wait in waits:
        if wait.holders and wait.holders[0] in case.threads:
            return Holder(case.threads[wait.holders[0]], wait.evidence, wait.reason)
    holder = _by_shared_address(case, [case.threads[wait.waiter] for wait in waits])
    if holder:
        for wait in waits:
            guess = [holder.thread.id]
            # What was read from the lock stays as read, with our guess beside it.
            case.wait_of[wait.waiter] = (
                replace(wait, holders=guess, evidence="inferred", reason=holder.reason)
                if case.snapshot.source == "text"
                else replace(wait, suspects=guess)
            )
    return holder


def _by_shared_address(case: Case, waiters: list[Thread]) -> Holder | None:
    """The one thread that is past the lock in the routine where the others wait for it."""
    depths: dict[int, int] = {}
    for waiter in waiters:
        for depth, frame in enumerate(filter(is_driver, waiter.frames)):
            if address := frame.address or frame.offset:
                depths[address] = min(depth, depths.get(address, depth))
    candidates: dict[int, list[tuple[Thread, int]]] = defaultdict(list)
    for thread in case.threads_of[waiters[0].process]:
        wait = case.wait_of.get(thread.id)
        if (wait and wait.kind in LOCKS) or is_helper(thread):
            continue
        for frame in filter(is_driver, thread.frames):
            if (address := frame.address or frame.offset) and address in depths:
                candidates[depths[address]].append((thread, address))
                break
    if not candidates or len(closest := candidates[min(candidates)]) > 1:
        return None
    thread, address = closest[0]
    reason = (
        f"it shares the libcuda return address {address:#x} with the waiters and is not waiting"
    )
    return Holder(thread, "inferred", reason)
