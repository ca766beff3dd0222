"""Waits that healthy programs show too, and that are the hang if they began as work stopped."""

import zlib

from msgspec.structs import replace

from hangdog.capture import procfs
from hangdog.diagnosis.locks import advice
from hangdog.diagnosis.locks.conduct import INPUT_CALLS
from hangdog.model.labels import Labels, python_label
from hangdog.model.report import Finding, Report
from hangdog.model.threads import PythonFrame, Thread
from hangdog.model.waits import Wait, is_plain_acquire
from hangdog.sidecar.suspicion import Observation

_TAKING = ("__enter__", "acquire")


def by_file_lock(report: Report, seen: Observation) -> bool:
    """A standby has waited since before, and the leader of a pool waits for work."""
    threads = {thread.id: thread for thread in report.threads}
    return any(
        wait.kind in ("flock", "fcntl")
        and threads[wait.waiter].tid in seen.recently_ran
        and not any(_awaits_work(threads[holder]) for holder in wait.holders)
        for wait in report.waits
    )


def with_python_locks(report: Report, seen: Observation) -> Report:
    """Where nothing else explains waiting work, blames a Python lock that records no holder."""
    if [finding.cause for finding in report.findings] != ["no-progress"]:
        return report
    threads = {thread.id: thread for thread in report.threads}
    takers = {
        thread.id: place
        for wait in report.waits
        for thread in [threads[wait.waiter]]
        if (place := _where_taken(thread, wait))
        # With no progress seen, the hang may be older than our watching.
        and (thread.tid in seen.recently_ran or not seen.progress.sign)
    }
    if not takers:
        return report
    who = Labels(report.threads).many(map(threads.__getitem__, takers))
    places = sorted(set(map(python_label, takers.values())))
    finding = Finding(
        cause="lock-held",
        state="stall",
        evidence="inferred",
        summary=f"{who}: waiting for a Python lock in {places[0]}, while work is pending",
        details=[
            *(report.workload.pending if report.workload else ()),
            "A plain Python lock records no holder. An RLock does, and hangdog reads it.",
        ],
        advice=list(advice.UNKNOWN_HOLDER),
        victims=list(takers),
    )
    signature = f"{finding.cause}-{zlib.crc32(repr(places).encode()):08x}"
    return replace(report, state=finding.state, findings=[finding], signature=signature)


def _awaits_work(holder: Thread) -> bool:
    return any(part in (holder.syscall or "") for part in ("accept", *INPUT_CALLS))


def _where_taken(thread: Thread, wait: Wait) -> PythonFrame | None:
    """The server's own line that asks for a lock. Queues and events sleep on locks as well."""
    if wait.timed or thread.motion != "still" or not is_plain_acquire(thread):
        return None
    top, *callers = thread.python_frames
    if wait.kind == "python-lock":
        return None if _may_be_queue(thread) else top
    takes = wait.kind == "semaphore" and top.function in _TAKING and _is_multiprocessing(top)
    return callers[0] if takes and callers and not _is_multiprocessing(callers[0]) else None


def _may_be_queue(thread: Thread) -> bool:
    """SimpleQueue.get has no Python frame, and in a stripped, static Python no name at all."""
    if b"/lib-dynload/" not in procfs.read(f"/proc/{thread.tid}/maps"):
        return True
    return any((frame.module or "").startswith("_queue.") for frame in thread.frames)


def _is_multiprocessing(frame: PythonFrame) -> bool:
    return "/multiprocessing/" in (frame.file or "")
