"""PyTorch's flight recorder: one rank's last collectives, as a pickle or as JSON."""

import re
from collections import defaultdict
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from hangdog.errors import HangdogError
from hangdog.model.events import Event, Values
from hangdog.secrets import mask_text

MAX_BYTES = 64 << 20
_CALLS_KEPT = 4  # of each group, up to its first unfinished one
_MAX_GROUPS = 256
_MAX_RUNS = 64
_MARKS = (b"pg_config", b"pg_status", b"collective_seq_id", b"profiling_name")

_Name = Annotated[str, Meta(max_length=200)]
_Count = Annotated[int, Meta(ge=0, lt=1 << 62)]


class _Frame(Struct):
    name: str = ""
    filename: str = ""
    line: int = 0


class _Entry(Struct, gc=False):
    profiling_name: _Name = ""
    collective_seq_id: _Count | None = None
    seq_id: _Count = 0  # its name before PyTorch 2.4
    process_group: tuple[_Name, _Name] | None = None
    pg_id: int = 0
    is_p2p: bool = False
    input_sizes: list[list[int]] = []
    input_dtypes: list[_Name] = []
    state: str = ""
    retired: bool = False
    frames: Any = None  # read for the few entries that are kept


class _Group(Struct):
    ranks: str | list[int] = ""


class _Dump(Struct):
    entries: list[_Entry] = []
    pg_config: dict[str, _Group] = {}
    rank: int | None = None


def recognises(head: bytes) -> bool:
    """Whether a file that starts like this is a recorder's dump."""
    if head.startswith(b"\x80"):
        return any(mark in head for mark in (*_MARKS, b"entries"))
    return head.lstrip().startswith(b"{") and any(b'"%b"' % mark in head for mark in _MARKS)


def read(data: bytes, source: str, rank: int | None) -> list[Event]:
    """A dump does not say whose it is, so its name must: PyTorch ends that with the rank."""
    from hangdog.readers.logs.unpickle import extract

    if rank is None and (
        number := re.search(r"(?<![a-zA-Z\d])(\d{1,6})(?:\.[a-z]{1,6}){0,2}$", source)
    ):
        rank = int(number[1])

    def events_of(dump: _Dump) -> list[Event]:
        return _events(dump, source, dump.rank if rank is None else rank)

    remedy = "If PyTorch wrote it, dump it again: the job may have been killed meanwhile."
    try:
        if len(data) > MAX_BYTES:
            remedy = "Lower TORCH_FR_BUFFER_SIZE: the last 2000 collectives are enough."
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        if not data.startswith(b"\x80"):
            return events_of(msgspec.json.decode(data, type=_Dump))
        answer = extract(data, lambda x: msgspec.json.encode(events_of(msgspec.convert(x, _Dump))))
        return msgspec.json.decode(answer, type=list[Event])
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise HangdogError(f"it is no readable flight recorder: {error}", remedy) from None


def _events(dump: _Dump, source: str, rank: int | None) -> list[Event]:
    groups: defaultdict[str, list[_Entry]] = defaultdict(list)
    for entry in dump.entries:
        name = entry.process_group[0] if entry.process_group else str(entry.pg_id)
        groups[name].append(entry)
    text = f"A flight recorder with {len(dump.entries)} entries"
    events = [Event("flight-recorder", text, rank=rank, source=source)]
    for name, entries in list(groups.items())[:_MAX_GROUPS]:
        for entry in _last_calls(entries):
            values = {"group": name, **_values(entry)}
            text = f"{entry.profiling_name} #{values['seq']} in group {name}: {values['state']}"
            events.append(Event("collective-call", text, values, rank=rank, source=source))
        if name in dump.pg_config and events[-1].word("group") == name:
            events[-1].values["members"] = _members(str(dump.pg_config[name].ranks))
    return events


def _members(ranks: str) -> str:
    """[0, 8, 16, 17] gives "0:17:8 17:18:1": each range's start, stop and step."""
    runs: list[range] = []
    for rank in sorted(set(map(int, re.findall(r"\d{1,6}", ranks)))):
        last = runs[-1] if runs else range(0)
        if len(last) == 1 or (last and rank == last[-1] + last.step):
            runs[-1] = range(last.start, rank + 1, rank - last[-1])
        else:
            runs.append(range(rank, rank + 1))
    return " ".join(f"{r.start}:{r.stop}:{r.step}" for r in runs) if len(runs) <= _MAX_RUNS else ""


def _last_calls(entries: list[_Entry]) -> list[_Entry]:
    pending = (place for place, entry in enumerate(entries) if _state(entry) == "pending")
    end = next(pending, len(entries)) + 1
    calls = [entry for entry in entries[: end - 1] if not _is_p2p(entry)]
    return (calls + entries[end - 1 : end])[-_CALLS_KEPT:]


def _is_p2p(entry: _Entry) -> bool:
    return entry.is_p2p or any(word in entry.profiling_name for word in (":send", ":recv"))


def _state(entry: _Entry) -> str:
    """gloo marks nothing as completed, and retires a call whether it worked or timed out."""
    return "completed" if entry.state == "completed" else "ended" if entry.retired else "pending"


def _values(entry: _Entry) -> Values:
    sizes = " ".join([*map(str, entry.input_sizes[:4]), *entry.input_dtypes[:1]])
    values: Values = {
        "seq": entry.seq_id if entry.collective_seq_id is None else entry.collective_seq_id,
        "op": entry.profiling_name.partition(":")[2] or entry.profiling_name,
        "sizes": sizes[:200],
        "state": _state(entry),
    }
    if _is_p2p(entry):
        values["p2p"] = 1
    frames = msgspec.convert(entry.frames or [], list[_Frame])
    if caller := next((frame for frame in frames if "/torch/" not in frame.filename), None):
        values["caller"] = mask_text(f"{caller.name} ({caller.filename}:{caller.line})")[-300:]
    return values
