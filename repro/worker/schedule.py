"""The forced schedule: the leader runs ahead while its peers wait, for a bounded time."""

import threading
import time

from hangdog.capture import procfs
from repro.messages import Race
from repro.scenario import LOCKSTEP
from repro.worker import plan
from repro.worker.rank import Rank
from repro.worker.team import Team

_MOST_DELAY_SECONDS = 20.0
_POLL_SECONDS = 0.005
_STEP_SECONDS = 1.0  # for the steps that should not block at all


class ForcedSchedule:
    """Each rank calls `before` in its first iteration, and a thread beside the leader `referee`.

    A blocked call never returns, so the peers cannot wait for the trigger to. They wait until
    the leader has had `settle` seconds in it.
    """

    def __init__(self, team: Team, settle: float) -> None:
        self._team, self._settle = team, settle
        steps = plan.iteration(team.scenario, first=True)
        self._gate = steps.index(plan.GATE)
        self._collective = steps.index("allreduce")
        self._trigger = steps.index(plan.TRIGGER_STEPS[team.scenario.trigger])
        self._off = threading.Event()  # the peers are held and the leader is on its way
        self._leader = threading.current_thread()
        self._leader_at = self._gate
        self._pending = False  # the leader's collective was still running at its trigger
        self._held_until: int | None = None  # the step that the leader reached, given time in it

    def before(self, rank: Rank, index: int) -> None:
        leads = rank.number == self._team.scenario.leader
        if index == self._gate:
            self._team.barrier.wait()
            if not leads:
                self._team.go.wait()
                return
            self._leader = threading.current_thread()
            self._off.set()
        if leads:
            if index == self._trigger:
                self._pending = rank.stream.busy()
            self._leader_at = index

    def referee(self) -> None:
        self._off.wait()
        try:
            self._held_until = self._follow_leader()
        finally:
            self._team.go.set()

    def race(self) -> Race:
        """Once the first iteration is over."""
        if self._held_until == self._collective and self._team.scenario.mitigation in LOCKSTEP:
            return "prevented"
        reached = self._held_until is not None and self._held_until >= self._trigger
        return "behind" if reached and self._pending else "missed"

    def _follow_leader(self) -> int | None:
        deadline = time.monotonic() + _MOST_DELAY_SECONDS
        step, clock = self._leader_at, OwnClock(self._leader)
        while step <= self._trigger:
            allowed = self._settle if step in (self._collective, self._trigger) else _STEP_SECONDS
            if clock.read() >= allowed and step == self._leader_at:
                break
            if time.monotonic() > deadline:
                return None
            self._team.link.board.tick()  # this delay is ours, and must not pass for a hang
            time.sleep(_POLL_SECONDS)
            if step != self._leader_at:
                step, clock = self._leader_at, OwnClock(self._leader)
        return step


class OwnClock:
    """The time that a thread runs or sleeps. On a busy machine it waits for a CPU besides."""

    def __init__(self, thread: threading.Thread) -> None:
        assert thread.ident
        self._folder = f"/proc/self/task/{thread.native_id}"
        self._cpu_clock = time.pthread_getcpuclockid(thread.ident)
        self._cpu_before = time.clock_gettime(self._cpu_clock)
        self._asleep = 0.0

    def read(self) -> float:
        """Call it once in each poll: a thread found asleep is credited with that long."""
        if (stat := procfs.stat(self._folder)) and stat.state != b"R":
            self._asleep += _POLL_SECONDS
        return self._asleep + time.clock_gettime(self._cpu_clock) - self._cpu_before
