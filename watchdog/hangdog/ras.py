"""Adds what NCCL's RAS service says of a job to the job's samples."""

import time

from hangdog.devices import nccl_ras
from hangdog.errors import HangdogError
from hangdog.model.snapshot import Snapshot
from hangdog.readers.lines import Line
from hangdog.readers.logs import LogReader

# A healthy job's ranks differ at any one moment. Only counts that stay put mean anything.
_QUERIES = 2
_PAUSE_SECONDS = 1.0


def add_ras(snapshot: Snapshot) -> None:
    """A query can crash the job, so take and save all other evidence first."""
    reader = LogReader()
    try:
        service = nccl_ras.find_service(snapshot.processes)
        for number in range(_QUERIES):
            time.sleep(_PAUSE_SECONDS if number else 0)
            for text in nccl_ras.query(service).splitlines():
                reader.feed(Line(text, source="NCCL RAS"))
    except HangdogError as error:
        snapshot.gaps.append(f"NCCL RAS: {error.cause}. {error.remedy or ''}".rstrip())
    snapshot.events += reader.events()
