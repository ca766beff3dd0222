"""Folds samples over time into one snapshot that says how each thread moved."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import dropwhile

from msgspec.structs import replace

from hangdog.diagnosis.frames import from_driver_entry, is_driver, is_interpreter, past_nvidia
from hangdog.model.events import Event
from hangdog.model.libc import is_system
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Frame, Motion, Thread
from hangdog.model.waits import Wait

# One wake-up, and one more in this many seconds, may be a stray signal and no sign of life.
RARE_WAKEUP_SECONDS = 5
# Further out, a frame may hold variables that other threads write.
CALLERS_COMPARED = 8


def fold(samples: Sequence[Snapshot]) -> Snapshot:
    """The last sample that saw threads, with each thread's motion and every sample's remarks."""
    seen = [sample for sample in samples if sample.threads] or samples[-1:]
    last = seen[-1]
    if len(seen) == 1:
        threads = [replace(t, frame_digests=()) if t.frame_digests else t for t in last.threads]
        span = last.span
    else:
        span = seconds_between(seen[0], last) or last.span
        threads = _with_motion(seen, span or 0)
    return replace(
        last,
        span=span,
        threads=threads,
        devices=next((s.devices for s in reversed(samples) if s.devices), []),
        events=samples[0].events if len(samples) == 1 else _distinct_events(samples),
        workload=samples[-1].workload,
        gaps=list(dict.fromkeys(gap for sample in samples for gap in sample.gaps)),
        notes=list(dict.fromkeys(note for sample in samples for note in sample.notes)),
    )


def _distinct_events(samples: Sequence[Snapshot]) -> list[Event]:
    events = (event for sample in samples for event in sample.events)
    return list({(e.kind, e.text, e.rank, e.host, e.time, e.line): e for e in events}.values())


def seconds_between(first: Snapshot, second: Snapshot) -> float | None:
    for start, end in (first.clock, second.clock), (first.time, second.time):
        if start is not None and end is not None:
            return end - start
    return None


def _with_motion(samples: Sequence[Snapshot], span: float) -> list[Thread]:
    views: dict[str, list[Thread]] = defaultdict(list)
    waits: dict[str, list[Wait]] = defaultdict(list)
    for sample in samples:
        for thread in sample.threads:
            views[thread.id].append(thread)
        for wait in sample.waits:
            waits[wait.waiter].append(wait)
    # Merged evidence may hold more samples of one host than of another.
    looks = Counter(host for sample in samples for host in {p.host for p in sample.processes})
    hosts = {process.id: process.host for process in samples[-1].processes}
    threads = []
    for thread in samples[-1].threads:
        own = views[thread.id]
        motion: Motion | None
        if samples[-1].source == "live" and len(own) < looks[hosts.get(thread.process)]:
            motion = "moving"  # it started meanwhile
        elif len(own) == 1:
            motion = thread.motion  # a saved report has its own
        else:
            motion = _motion(own, waits[thread.id], span)
        python = next((view.python_frames for view in reversed(own) if view.python_frames), ())
        threads.append(replace(thread, motion=motion, python_frames=python, frame_digests=()))
    return threads


def _motion(views: list[Thread], waits: list[Wait], span: float) -> Motion:
    first, last = views[0], views[-1]
    if _lock_changed(waits) or any(view.left_cuda for view in views):
        return "moving"
    running = sum(view.state == "running" for view in views)
    counted = first.wakeups is not None and last.wakeups is not None
    wakeups = (last.wakeups or 0) - (first.wakeups or 0)
    if counted and not wakeups and not running:
        return "still"
    if _changed_place(views, busy=running > 0):
        return "moving"
    cpu_seconds = ((last.cpu_ns or 0) - (first.cpu_ns or 0)) / 1e9
    if 2 * running > len(views) or cpu_seconds > span / 2 > 0:
        return "spinning"
    if running or wakeups > 1 + span / RARE_WAKEUP_SECONDS or (cpu_seconds and not counted):
        return "polling"
    return "still"


def _lock_changed(waits: list[Wait]) -> bool:
    """A lock that changes hands is healthy, even for a waiter that never gets it."""
    if len(waits) < 2:
        return False
    resources = {wait.resource for wait in waits if wait.resource}
    return len(resources) > 1 or len({tuple(w.holders) for w in waits if w.holders}) > 1


def _changed_place(views: list[Thread], *, busy: bool) -> bool:
    python = {_python_place(view, busy) for view in views if view.python_frames}
    if busy and not python and sum(bool(view.frames) for view in views) < 2:
        return True  # it runs in bursts too short to look at
    whole = [view for view in views if view.frames and not view.truncated]
    native = {_native_place(view.frames, bool(python), busy) for view in whole or views[-1:]}
    # A stop shows registers that a sleeper does not, so only like is compared with like.
    digests = {(view.was_stopped, digest) for view in whole if (digest := _callers_digest(view))}
    called_again = len(digests) > len({was_stopped for was_stopped, _ in digests})
    return len(python) > 1 or len(native) > 1 or called_again


def _python_place(thread: Thread, busy: bool) -> Hashable:
    # A busy loop is on another of its lines each time.
    inner, *outer = thread.python_frames
    return inner.function, inner.file, None if busy else inner.line, *outer


@lru_cache(maxsize=1024)
def _native_place(frames: tuple[Frame, ...], python: bool, busy: bool) -> Hashable:
    """A stack without the parts that differ from one turn of a polling loop to the next."""
    outer = dropwhile(is_system, from_driver_entry(frames))
    kept = [f for f in outer if not (python and is_interpreter(f))]
    if kept and (busy or is_driver(kept[0])):
        return kept[0].module, kept[0].function, kept[0].entry, *kept[1:]
    return tuple(kept)


def _callers_digest(thread: Thread) -> tuple[int, ...]:
    """What the callers of CUDA hold. It changes once the thread has returned and called again."""
    if not thread.frame_digests or not any(map(is_driver, thread.frames)):
        return ()
    start = past_nvidia(thread.frames)
    return thread.frame_digests[start : start + CALLERS_COMPARED]
