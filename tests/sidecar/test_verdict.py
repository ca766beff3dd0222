"""What a report comes to, where only the threads' CPU time decides."""

import pytest
from msgspec.structs import replace

from hangdog.model.report import Finding, Report
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Frame, Thread
from hangdog.sidecar.machine import Look
from hangdog.sidecar.suspicion import Suspicion
from hangdog.sidecar.verdict import Judge


@pytest.mark.parametrize(("share", "stuck"), [(0.02, True), (0.3, False)])
def test_a_failed_canary_and_a_thread_that_is_always_seen_pausing(share, stuck):
    frames = (Frame(function="clock_nanosleep"),)
    before = Thread(id="t", process="p", frames=frames, motion="polling", cpu_ns=0)
    after = replace(before, cpu_ns=int(share * 1e9))
    finding = Finding(cause="no-progress", state="stall", evidence="inferred", summary="")
    report = Report(state="stall", findings=[finding], threads=[after], source="live", span=1)
    canary = (Suspicion("canary", 0, pending="no answer", decisive=True),)
    look = Look(5, 0, 0, canary, canary, advancing=False, excused=frozenset(), continues=False)
    judge = Judge(look, Snapshot("live", threads=[before]), (), (), serving=True)
    assert judge.weigh(report)[1].stuck == stuck
