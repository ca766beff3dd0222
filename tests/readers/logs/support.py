"""Reads text the way `analyze` does: lines with no keyword are skipped unless they are wanted."""

from textwrap import dedent

from hangdog.readers.logs import KEYWORDS, LogReader
from hangdog.readers.prefixes import parse_line


def events_of(text, source="job.log"):
    reader = LogReader()
    lines = dedent(text).strip("\n").splitlines() if isinstance(text, str) else text
    for number, raw in enumerate(lines, 1):
        if reader.wants_next or any(word in raw for word in KEYWORDS):
            reader.feed(parse_line(raw, source, number))
    return reader.events()


def recorder(calls, ranks=(0, 1, 2, 3), group="0"):
    """A flight recorder's content. Each call is (operation, size, state)."""
    frames = [
        {"name": "all_reduce", "filename": "/lib/torch/distributed/distributed_c10d.py", "line": 9},
        {"name": "step", "filename": "/app/train.py", "line": 41},
    ]
    entries = [
        {
            "process_group": (group, "default_pg"),
            "collective_seq_id": number,
            "profiling_name": f"nccl:{op}",
            "input_sizes": [[size]],
            "input_dtypes": ["Float"],
            "state": state,
            "retired": state == "completed",
            "frames": frames,
        }
        for number, (op, size, state) in enumerate(calls, 1)
    ]
    return {"version": "2.4", "pg_config": {group: {"ranks": str(list(ranks))}}, "entries": entries}
