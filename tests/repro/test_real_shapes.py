"""A simulated hang, changed in the ways in which a real driver is known or likely to differ."""

import copy

import pytest
from msgspec.structs import replace

from hangdog.diagnosis.engine import diagnose
from repro.scenario import Scenario
from repro.trial import run_trial
from repro.watch import PATIENCE_SECONDS, is_hang


@pytest.fixture(scope="module")
def nameless():
    """In the stacks reported from driver 535, no frame of libcuda has a name."""
    samples = run_trial(Scenario(), "sim").samples
    for thread in (thread for sample in samples for thread in sample.threads):
        thread.frames = tuple(
            replace(frame, function=None) if frame.module == "libcuda.so.1" else frame
            for frame in thread.frames
        )
    return samples


def test_a_lock_that_records_no_holder_is_still_a_hang(nameless):
    samples = copy.deepcopy(nameless)
    for sample in samples:
        sample.waits = [replace(wait, holders=[]) for wait in sample.waits]
    assert is_hang(diagnose(samples), Scenario(), ahead=[2], quiet=PATIENCE_SECONDS)


def test_peers_that_poll_with_no_lock_are_still_a_hang(nameless):
    """As they may in one shared context, where each load waits for the leader's kernel."""
    samples = copy.deepcopy(nameless)
    for sample in samples:
        leader = next(thread for thread in sample.threads if thread.rank == 2)
        sample.waits = []
        sample.threads = [
            t if t.rank is None else replace(leader, id=t.id, tid=t.tid, name=t.name, rank=t.rank)
            for t in sample.threads
        ]
    assert is_hang(diagnose(samples), Scenario(gpus=1), ahead=[2], quiet=PATIENCE_SECONDS)


def test_the_cause_needs_no_named_entry_point(nameless):
    report = diagnose(nameless)
    assert (report.state, report.findings[0].cause) == ("deadlock", "cuda-lazy-loading")
    assert is_hang(report, Scenario(), ahead=[2], quiet=0)
