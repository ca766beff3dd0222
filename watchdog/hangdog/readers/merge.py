"""Joins what was seen of many processes and hosts into samples of one job."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from hangdog.model.snapshot import Snapshot, Source
from hangdog.model.threads import Process

T = TypeVar("T", bound=Hashable)

# A merged snapshot claims no more than its weakest part.
_WEAKEST_FIRST: tuple[Source, ...] = ("text", "core", "live")


def merge(parts: Sequence[Snapshot]) -> list[Snapshot]:
    """Samples of the whole job, oldest first, from looks at parts of it, each part's oldest first.

    Parts that share a process are successive samples. All series end together, so the last sample
    holds every process, and a process that was seen once is in that sample alone.
    """
    parts = [_renamed(part, _place) for part in parts]
    later: dict[str, int] = {}  # by Process.id: how many samples from the end it has filled
    columns: list[list[Snapshot]] = [[]]
    for part in reversed(parts):
        column = max((later.get(process.id, 0) for process in part.processes), default=0)
        later.update((process.id, column + 1) for process in part.processes)
        if column == len(columns):
            columns.append([])
        columns[column].append(part)
    return [_join(column[::-1]) for column in reversed(columns)]


def on_host(snapshot: Snapshot, host: str) -> Snapshot:
    """The snapshot with everything in it placed on this host."""
    return replace(
        snapshot,
        processes=[replace(process, host=host) for process in snapshot.processes],
        devices=[replace(device, host=host) for device in snapshot.devices],
        events=[replace(event, host=event.host or host) for event in snapshot.events],
        gaps=[f"{host}: {gap}" for gap in snapshot.gaps],
    )


def kept_apart(snapshot: Snapshot, label: str) -> Snapshot:
    """The snapshot with ids of its own, so that it is taken for no other's next sample."""
    return _renamed(snapshot, lambda _: f"{label}/")


def _place(process: Process) -> str:
    """Containers repeat both host names and pids, so the rank is part of who a process is."""
    host = f"{process.host}/" if process.host else ""
    return host if process.rank is None else f"{host}r{process.rank}/"


def _renamed(part: Snapshot, prefix: Callable[[Process], str]) -> Snapshot:
    """The part with each process's prefix before its id and its threads' ids, once."""
    places = {process.id: prefix(process) for process in part.processes}
    processes = {old: place + old.removeprefix(place) for old, place in places.items()}
    if all(old == new for old, new in processes.items()):
        return part
    ids = {}
    for thread in part.threads:
        place = places.get(thread.process, "")
        ids[thread.id] = place + thread.id.removeprefix(place)

    def renamed(threads: list[str]) -> list[str]:
        return [ids.get(thread, thread) for thread in threads]

    return replace(
        part,
        processes=[
            replace(p, id=processes[p.id], parent=p.parent and processes.get(p.parent))
            for p in part.processes
        ],
        threads=[
            replace(t, id=ids[t.id], process=processes.get(t.process, t.process))
            for t in part.threads
        ],
        waits=[
            replace(
                wait,
                waiter=ids.get(wait.waiter, wait.waiter),
                holders=renamed(wait.holders),
                suspects=renamed(wait.suspects),
            )
            for wait in part.waits
        ],
    )


def _join(parts: Sequence[Snapshot]) -> Snapshot:
    seen = [part for part in parts if part.threads] or parts
    sources = {part.source for part in seen}
    spans = [part.span for part in parts if part.span is not None]
    return Snapshot(
        source=next((source for source in _WEAKEST_FIRST if source in sources), "text"),
        time=max((part.time for part in seen if part.time is not None), default=None),
        # Monotonic clocks differ between hosts: any one will do, if it is always the same.
        clock=seen[0].clock if seen else None,
        span=min(spans, default=None),
        processes=[process for part in parts for process in part.processes],
        threads=[thread for part in parts for thread in part.threads],
        waits=[wait for part in parts for wait in part.waits],
        devices=[device for part in parts for device in part.devices],
        events=[event for part in parts for event in part.events],
        workload=next((part.workload for part in parts if part.workload), None),
        gaps=_once(gap for part in parts for gap in part.gaps),
        notes=_once(note for part in parts for note in part.notes),
    )


def _once(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
