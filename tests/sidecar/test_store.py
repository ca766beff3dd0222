"""Incidents on disk: merged by signature, whole or absent, and under a size."""

import errno
import json
import os

from hangdog.model.report import Finding, Report
from hangdog.sidecar.incidents import Incidents
from hangdog.sidecar.store import Store
from hangdog.sidecar.watcher import Stalled


def stall(signature, hung=False, first=True, summary="s"):
    finding = Finding(cause="lock-held", state="stall", evidence="observed", summary=summary)
    return Stalled(Report(state="stall", findings=[finding]), signature, first, hung)


def book(folder, most_bytes=1 << 30):
    failures = []
    return Incidents(Store(str(folder), most_bytes), failures.append), failures


def read(folder, name):
    return [json.loads(path.read_bytes()) for path in folder.glob(f"*/{name}")]


def signatures(folder):
    return {record["signature"] for record in read(folder, "incident.json")}


def test_a_thousand_stalls_are_one_incident_that_keeps_the_report_of_its_hang(tmp_path):
    incidents, _ = book(tmp_path)
    incidents.record(stall("early"))
    incidents.record(stall("a", hung=True, first=False, summary="the hang"))
    incidents.end(recovered=True)
    incidents.record(stall("a", summary="a short one"))
    incidents.end(recovered=True)
    for _ in range(998):
        incidents.repeat("a")
    incidents.flush()
    ((finding,),) = [report["findings"] for report in read(tmp_path, "report.json")]
    assert (finding["summary"], finding["count"]) == ("the hang", 1000)
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))


def test_the_limit_removes_recovered_stalls_first_and_only_our_own_files(tmp_path):
    incidents, _ = book(tmp_path)
    incidents.record(stall("hang", hung=True))
    size = sum(path.stat().st_size for path in tmp_path.glob("*/*"))
    incidents.record(stall("short"))
    note = tmp_path / incidents.current.id / "notes.txt"
    incidents.end(recovered=True)
    incidents.flush()
    others = [
        tmp_path / "dump" / "report.json",
        tmp_path / "20200101T000000Z-x-abcdef" / "report.txt",
    ]
    for path in (note, *others):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(10 * size))

    book(tmp_path, int(2.5 * size))[0].record(stall("new"))
    assert signatures(tmp_path) == {"hang", "new"}
    book(tmp_path, 1)[0].record(stall("newest"))
    assert signatures(tmp_path) == {"newest"}
    assert all(path.exists() for path in (note, *others))


def test_a_failed_write_leaves_nothing_and_the_next_is_tried(tmp_path, monkeypatch):
    incidents, failures = book(tmp_path)
    synced = []

    def fill_up(descriptor):
        synced.append(descriptor)
        if len(synced) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    assert not incidents.record(stall("a"))
    assert failures == ["No space left on device"] and not list(tmp_path.iterdir())
    assert incidents.record(stall("a", first=False)) and signatures(tmp_path) == {"a"}
