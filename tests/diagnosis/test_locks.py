"""Verdicts on host locks that depend on timing no real program gives on demand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hangdog.diagnosis.engine import diagnose
from hangdog.diagnosis.locks.cycles import cycles_in
from hangdog.model.snapshot import Workload
from hangdog.model.waits import Wait
from tests.diagnosis.scenes import APP, LIBC, over_time, snapshot, stack, thread, verdict

PENDING = Workload(pending=["3 requests are waiting"])


def locker(tid, function="take", **fields):
    frames = stack((LIBC, "pthread_mutex_lock"), (APP, function), (LIBC, "start_thread"))
    return thread(tid, frames, syscall="futex", **fields)


def sleeper(tid, syscall, function="keep", **fields):
    frames = stack((LIBC, syscall), (APP, function), (LIBC, "start_thread"))
    return thread(tid, frames, syscall=syscall, **fields)


def edge(waiter, holder, kind="mutex", **fields):
    holders = [f"t{holder}"] if holder else []
    return Wait(f"t{waiter}", kind, f"0x{holder}00", holders, **{"confirmed": True, **fields})


def ring(size, **fields):
    tids = range(1, size + 1)
    return snapshot(list(map(locker, tids)), [edge(t, t % size + 1, **fields) for t in tids])


def woken(sample, *tids, times=50):
    threads = [replace(t, wakeups=times) if t.tid in tids else t for t in sample.threads]
    return replace(sample, threads=threads)


@pytest.mark.parametrize(
    ("fields", "state"),
    [({}, "deadlock"), ({"confirmed": False}, "unknown"), ({"evidence": "inferred"}, "unknown")],
)
def test_one_sample_proves_only_a_confirmed_and_observed_cycle(fields, state):
    assert verdict(diagnose([ring(2, **fields)])) == (state, "lock-cycle")


def test_time_proves_a_cycle_where_the_kernel_cannot_confirm_it():
    assert verdict(over_time(ring(2, confirmed=False))) == ("deadlock", "lock-cycle")


def test_a_cycle_in_one_unconfirmed_sample_of_several_was_never_there():
    torn = ring(2, confirmed=False)
    assert verdict(over_time(replace(torn, waits=[]), woken(torn, 1, 2))) == ("ok",)


def test_a_cycle_that_closes_during_the_samples_is_a_deadlock():
    closed = woken(ring(2), 1, 2)
    before = replace(ring(2), waits=[])
    assert verdict(over_time(before, before, before, closed, closed)) == ("deadlock", "lock-cycle")


def test_a_long_ring_is_one_finding_with_a_short_chain():
    (finding,) = diagnose([ring(3000)]).findings
    assert len(finding.threads) == 3000
    assert len(finding.chain) < 15


def test_a_long_line_is_one_finding_that_names_its_front():
    threads = [*map(locker, range(1, 3000)), sleeper(3000, "pause")]
    (finding,) = over_time(snapshot(threads, [edge(t, t + 1) for t in range(1, 3000)])).findings
    assert (finding.cause, finding.threads, len(finding.victims)) == ("lock-held", ["t3000"], 2999)


def test_short_timeouts_leave_a_cycle_undecided_until_work_is_pending():
    sample = ring(2, timed=True, time_left=0.1)
    later = woken(sample, 1, 2)
    report = over_time(sample, later)
    assert verdict(report) == ("unknown",)
    assert "back-off" in report.gaps[0]
    assert verdict(over_time(sample, replace(later, workload=PENDING))) == ("stall", "lock-cycle")


def test_retrying_without_letting_go_is_a_stall():
    sample = snapshot([locker(1), locker(2)], [edge(1, 2), edge(2, 1, timed=True, time_left=0.1)])
    assert verdict(over_time(sample, woken(sample, 2))) == ("stall", "lock-cycle")


def test_a_holder_that_vanishes_in_every_scan_but_never_the_same_is_healthy():
    samples = [
        snapshot(
            [replace(locker(1), wakeups=50 * n)],
            [edge(1, 0, abandoned="exited", recorded_holder=900 + n, confirmed=False)],
        )
        for n in range(3)
    ]
    assert verdict(over_time(*samples)) == ("ok",)


@pytest.mark.parametrize(
    ("holder", "kind"),
    [
        (sleeper(2, "accept4"), "mutex"),
        (sleeper(2, "recvfrom", "take"), "mutex"),
        (sleeper(2, "clock_nanosleep"), "flock"),
    ],
)
def test_a_leader_or_an_active_node_stalls_its_queue_only_when_work_is_pending(holder, kind):
    sample = snapshot([locker(1), holder, locker(3)], [edge(1, 2, kind), edge(3, 2, kind)])
    assert verdict(over_time(sample)) == ("ok",)
    assert verdict(over_time(replace(sample, workload=PENDING))) == ("stall", "lock-held")


def test_a_holder_in_recv_stalls_threads_that_have_another_job():
    sample = snapshot([locker(1), sleeper(2, "recvfrom")], [edge(1, 2)])
    assert verdict(over_time(sample)) == ("stall", "lock-held")


def test_a_holder_whose_reads_keep_returning_is_slow():
    sample = snapshot([locker(1), sleeper(2, "recvfrom")], [edge(1, 2)])
    assert verdict(over_time(sample, woken(sample, 2))) == ("slow", "lock-held")


def test_one_signal_to_a_waiter_hides_no_stall_but_waking_them_in_turn_is_an_unlock():
    waiters = [1, 3, 4]
    threads = [*map(locker, waiters), sleeper(2, "clock_nanosleep")]
    sample = snapshot(threads, [edge(t, 2) for t in waiters])
    napping = woken(sample, 2)
    assert verdict(over_time(sample, woken(napping, 1))) == ("stall", "lock-held")
    assert verdict(over_time(sample, woken(napping, 1, 3, times=1))) == ("ok",)


def test_a_gil_that_changes_hands_between_samples_is_healthy():
    def sample(handovers):
        threads = [locker(1), sleeper(2, "clock_nanosleep")]
        return snapshot(threads, [edge(1, 2, "gil", handovers=handovers)])

    assert verdict(over_time(sample(7), sample(90))) == ("ok",)
    assert verdict(over_time(sample(7), woken(sample(7), 1))) == ("stall", "gil-cycle")


def test_a_gil_waiter_that_the_last_sample_caught_awake_still_closes_its_cycle():
    waits = [edge(1, 2), edge(2, 1, "gil", handovers=7)]
    asleep = snapshot([locker(1), locker(2)], waits)
    awake = woken(snapshot([locker(1), thread(2, state="running")], waits[:1]), 2)
    assert verdict(over_time(asleep, asleep, awake)) == ("deadlock", "gil-cycle")


def test_a_cycle_through_a_process_with_a_free_thread_might_still_end():
    threads = [locker(1, pid=1), locker(2, pid=2), sleeper(3, "clock_nanosleep", pid=2)]
    report = over_time(snapshot(threads, [edge(1, 2, "flock"), edge(2, 1, "flock")]))
    assert verdict(report) == ("stall", "lock-cycle")
    assert report.findings[0].evidence == "inferred"


def test_a_paste_gives_the_likely_cause_only_where_the_waits_are_unusual():
    def pasted(*threads):
        waits = [Wait(t.id, "mutex", evidence="inferred") for t in threads if t.syscall == "futex"]
        return verdict(diagnose([snapshot(threads, waits, source="text")]))[1:]

    assert pasted(locker(1, "left"), locker(2, "right")) == ("lock-held",)
    assert pasted(locker(1), sleeper(2, "write")) == ()
    assert pasted(locker(1), locker(2), sleeper(3, "accept", "take")) == ()


@given(st.lists(st.lists(st.integers(0, 11), max_size=3), max_size=12))
def test_the_cycles_found_are_real_and_leave_none_behind(targets):
    successors = {str(node): list(map(str, nodes)) for node, nodes in enumerate(targets)}
    left = set(successors)
    for cycle in cycles_in(successors):
        assert all(b in successors[a] for a, b in zip(cycle, cycle[1:] + cycle[:1], strict=True))
        assert left.issuperset(cycle)
        left -= set(cycle)
    while ends := {node for node in left if left.isdisjoint(successors[node])}:
        left -= ends
    assert not left


def test_a_process_that_was_dumped_once_keeps_its_finding_beside_one_dumped_twice():
    other = sleeper(9, "pause", pid=9)
    both = snapshot([other, locker(1), locker(2)], ring(2, confirmed=False).waits, source="text")
    assert verdict(over_time(snapshot([other], source="text"), both)) == ("unknown", "lock-cycle")


def test_without_wakeup_counts_a_relock_is_sure_only_if_no_other_thread_could_unlock():
    def relock(*others):
        threads = [replace(t, wakeups=None) for t in (locker(1), *others)]
        return verdict(over_time(snapshot(threads, [edge(1, 1, confirmed=False)])))

    assert relock() == ("deadlock", "lock-cycle")
    assert relock(sleeper(2, "clock_nanosleep")) == ("stall", "lock-cycle")
