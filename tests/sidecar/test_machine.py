"""The stall state machine, on a clock that the tests turn."""

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hangdog.sidecar.machine import StallMachine, Verdict
from hangdog.sidecar.settings import Limits
from hangdog.sidecar.suspicion import NEVER, Observation, Progress, Suspicion

LIMITS = Limits()
HARMLESS = Verdict(clears=True)
WORKING = Verdict("slow")
STUCK = Verdict("stuck", stuck=True)
DEADLOCK = Verdict("deadlock", stuck=True, deadlock=True)
CYCLE = Verdict("cycle", stuck=True, deadlock=True, cycle=True)


class Drive:
    """Ticks as the watcher does. Each look ends one tick after it began."""

    def __init__(self, limits=LIMITS):
        self.machine, self.now = StallMachine(limits), 0
        self.looks, self.reports, self.hung_at, self.repeats = [], [], [], 0
        self.progressed, self._look = NEVER, None

    @property
    def hung(self):
        return bool(self.machine.stall and self.machine.stall.hung)

    def run(self, seconds, *suspicions, verdict=STUCK, progress=False, starting=False):
        for _ in range(seconds):
            self.progressed = self.now if progress else self.progressed
            seen = Observation(list(suspicions), Progress(self.progressed), starting)
            self.repeats += len(self.machine.observe(self.now, seen))
            if self._look and self.machine.conclude(self.now, self._look, verdict):
                self.reports.append(self.now)
            self._look = self.machine.begin_look(self.now)
            self.looks += [self._look] if self._look else []
            self.hung_at += [self.now] * self.hung
            self.now += 1
        return self

    def wait(self, key="lock", **fields):
        return Suspicion(key, self.now, **{"scene": "same", **fields})


def stalled(seconds, **how):
    drive = Drive()
    return drive.run(seconds, drive.wait(), **how)


def test_a_stall_is_reported_at_stall_and_fails_at_fail_after():
    drive = stalled(3600)
    assert (drive.reports[0], drive.hung_at) == (5, list(range(60, 3600)))
    assert len(drive.looks) < 70
    assert not drive.run(1).hung and drive.machine.stall is None


def test_only_an_observed_cycle_fails_at_once():
    assert stalled(100, verdict=CYCLE).hung_at[0] == 5
    assert stalled(100, verdict=DEADLOCK).hung_at[0] == 60


def test_start_up_has_its_own_limit_except_for_a_deadlock():
    drive = stalled(2000, starting=True)
    assert (drive.reports[0], drive.hung_at[0]) == (5, 1800)
    assert stalled(100, verdict=DEADLOCK, starting=True).hung_at[0] == 60


def test_a_harmless_wait_is_looked_at_once_until_it_changes():
    drive = Drive()
    wait = drive.wait(waiters=frozenset({7}))
    assert len(drive.run(5000, wait, verdict=HARMLESS).looks) == 1
    assert drive.run(10, wait, drive.wait("other")).looks[-1].excused == {7}
    drive.run(10, wait, verdict=HARMLESS)
    changed_at = drive.now
    drive.run(100, wait._replace(scene="moved"))
    assert 55 <= drive.hung_at[0] - changed_at <= 61


def test_a_wait_that_progress_outlives_is_never_looked_at():
    drive = Drive()
    wait = drive.wait()
    assert not drive.run(10, wait, progress=True).run(500, wait).looks


def test_work_that_turns_into_a_hang_gets_the_whole_time():
    drive = Drive()
    spin = drive.wait(scene=None)
    assert len(drive.run(3600, spin, verdict=WORKING).looks) < 20
    drive.run(500, spin)
    first_stuck = next(at for at in drive.reports if at >= 3600)
    assert drive.hung_at[0] == first_stuck + 55


def test_progress_vetoes_a_cycle_but_not_another_engines_stall():
    drive = Drive()
    cycle = drive.wait(despite_progress=True)
    assert drive.run(500, cycle, verdict=CYCLE, progress=True).reports and not drive.hung_at
    drive = Drive()
    engine = drive.wait(despite_progress=True, pending="engine 1 has work")
    assert drive.run(100, engine, progress=True).hung_at[0] == 60


def test_a_probe_that_is_only_in_flight_is_no_pending_work():
    drive = Drive()
    lock = drive.wait()
    drive.run(3, lock).run(2, lock, drive.wait("scrape", pending="no answer"))
    assert [look.pending for look in drive.looks] == [()]


def test_a_thousand_short_stalls_are_counted_and_hardly_looked_at():
    drive = Drive()
    for _ in range(1000):
        drive.run(7, drive.wait()).run(1)
    assert len(drive.reports) + drive.repeats == 1000
    assert len(drive.looks) < 40 and not drive.hung_at
    began = drive.now
    assert drive.run(100, drive.wait()).hung_at[0] == began + 60


def test_stalls_on_ever_new_locks_back_off_too():
    drive = Drive()
    for number in range(500):
        drive.run(7, drive.wait(number)).run(1)
    assert len(drive.looks) < 220


STEPS = st.tuples(
    st.integers(1, 70),
    st.dictionaries(st.sampled_from("abc"), st.sampled_from([None, 1, 2])),
    st.sampled_from([HARMLESS, WORKING, STUCK, STUCK, DEADLOCK]),
    st.booleans(),
)


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(STEPS, max_size=10))
def test_whatever_came_before_a_503_is_earned_and_a_hang_is_caught(steps):
    drive, since = Drive(), {}
    for seconds, scenes, verdict, progress in steps:
        since = {key: since.get(key, drive.now) for key in scenes}
        suspicions = [Suspicion(key, since[key], scene) for key, scene in scenes.items()]
        for _ in range(seconds):
            was_hung = drive.hung
            if drive.run(1, *suspicions, verdict=verdict, progress=progress).hung:
                assert suspicions and drive.now - 1 - drive.progressed >= LIMITS.fail_after
                assert was_hung or verdict.stuck
    began = drive.run(1).now
    assert not drive.hung
    drive.run(61, drive.wait("a"))
    assert [at for at in drive.hung_at if at >= began] == [began + 60]
