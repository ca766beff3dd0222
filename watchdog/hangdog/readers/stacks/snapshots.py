"""Turns the dumps of a job into Snapshots, one for each look at each process."""

from collections.abc import Iterator
from functools import lru_cache

from hangdog.model.snapshot import FRAGMENT, Snapshot
from hangdog.model.threads import Library, Process, Thread
from hangdog.model.titles import rank_in_thread_name, ranks_from_titles
from hangdog.readers.stacks import nameless
from hangdog.readers.stacks.dumps import Dump, Stack
from hangdog.readers.stacks.job import Job, Subject, identity
from hangdog.readers.stacks.sorting import is_main
from hangdog.readers.stacks.waits import is_asleep, waits_in
from hangdog.secrets import mask_text

NO_NATIVE_FRAMES = (
    "Python stacks alone do not show waits inside CUDA or for native locks. To collect those, run "
    "`hangdog dump PID` or `py-spy dump --native --pid PID`."
)

_masked = lru_cache(maxsize=1024)(mask_text)  # every rank names its threads alike


def snapshots(job: Job) -> Iterator[Snapshot]:
    processes = [_process(subject, number) for number, subject in enumerate(job.subjects, 1)]
    # A title knows best: the prefix may be that of another rank, which ran py-spy on this one.
    titled = ranks_from_titles(processes)
    by_pid = {(process.host, process.pid): process.id for process in processes if process.pid}
    for process, subject in zip(processes, job.subjects, strict=True):
        process.rank = titled.get(process.id, process.rank)
        parents = (dump.parent_pid for looks in subject.looks.values() for dump in looks)
        process.parent = by_pid.get((process.host, next(filter(None, parents), None) or 0))
        for dump in _looks(subject):
            yield _snapshot(process, dump, "" if len(processes) == 1 else f"{process.id}.")


def _process(subject: Subject, number: int) -> Process:
    dumps = [dump for looks in subject.looks.values() for dump in looks]
    command = next((dump.command for dump in dumps if dump.command), [])
    modules = {frame.module for dump in dumps for stack in dump.stacks for frame in stack.frames}
    return Process(
        f"p{number}",
        subject.pid,
        host=subject.host and mask_text(subject.host),
        name=command[0].rpartition("/")[2] if command else None,
        rank=subject.rank,
        command=command,
        libraries=[Library(module) for module in sorted(filter(None, modules))],
    )


def _looks(subject: Subject) -> list[Dump]:
    """Two tools differ about a thread that has not moved, so only one tool's dumps are compared.

    The others' last dumps add what that tool does not show, such as Python frames to gdb's.
    """
    series = sorted(
        subject.looks.values(),
        key=lambda looks: (len(looks), sum(len(stack.frames) for stack in looks[-1].stacks)),
    )
    *earlier, last = series.pop()
    for other in reversed(series):
        for dump in earlier:
            _complete(dump, other[-1])
        last.stacks += _complete(last, other[-1])
        last.owners = other[-1].owners | last.owners
    return [*earlier, last]


def _complete(dump: Dump, other: Dump) -> list[Stack]:
    """Fills in what the other dump knows of the same threads, and gives its other threads."""
    ours: dict[object, Stack] = {}
    for stack in dump.stacks:
        ours |= dict.fromkeys(_names(stack, dump), stack)
    new = []
    for theirs in other.stacks:
        own = next((ours[name] for name in _names(theirs, other) if name in ours), None)
        if own is None:
            new.append(theirs)
            continue
        if theirs.frames and not own.frames:
            own.frames, own.lock, own.joins = theirs.frames, theirs.lock, theirs.joins
        own.python_frames = own.python_frames or theirs.python_frames
        own.tid, own.name = own.tid or theirs.tid, own.name or theirs.name
        own.state, own.holds_gil = own.state or theirs.state, own.holds_gil or theirs.holds_gil
    return new


def _names(stack: Stack, dump: Dump) -> list[object]:
    main = "main" if dump.pid and stack.tid == dump.pid else None
    return [name for name in (stack.tid or identity(stack), stack.pthread, main) if name]


def _snapshot(process: Process, dump: Dump, id_prefix: str) -> Snapshot:
    pairs, notes = [], []
    taken: set[str] = set()
    for number, stack in enumerate(dump.stacks, 1):
        name = identity(stack)
        thread_id = f"{id_prefix}{'t' * (name != 'main')}{name or number}"
        while thread_id in taken:
            thread_id += f".{number}"
        taken.add(thread_id)
        if (placed := nameless.with_driver(stack.frames)) is not stack.frames:
            stack.frames, notes = placed, [nameless.NOTE]
        pairs.append((_thread(thread_id, process, stack), stack))
    return Snapshot(
        "text",
        time=dump.time,
        processes=[process],
        threads=[thread for thread, _ in pairs],
        waits=waits_in(pairs, dump.owners),
        gaps=_gaps(dump),
        notes=notes,
    )


def _gaps(dump: Dump) -> list[str]:
    # A deep main thread may be listed without its outermost frames, so the pid also tells.
    whole = dump.pid or any(map(is_main, dump.stacks))
    gaps = [] if whole and all(stack.label for stack in dump.stacks) else [FRAGMENT]
    return gaps if any(stack.frames for stack in dump.stacks) else [*gaps, NO_NATIVE_FRAMES]


def _thread(thread_id: str, process: Process, stack: Stack) -> Thread:
    ranks = rank_in_thread_name(stack.name), process.rank, stack.rank
    return Thread(
        thread_id,
        process.id,
        process.pid,
        stack.tid,
        stack.name and _masked(stack.name),
        next((rank for rank in ranks if rank is not None), None),
        stack.state or ("sleeping" if is_asleep(stack.frames) else None),
        holds_gil=stack.holds_gil,
        frames=tuple(stack.frames),
        python_frames=tuple(stack.python_frames),
        truncated=stack.truncated,
    )
