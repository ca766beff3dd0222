"""The stall state machine: when to look, and when a stall is a hang. Pure, with no clock."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from hangdog.sidecar.backoff import Backoff
from hangdog.sidecar.settings import Limits
from hangdog.sidecar.suspicion import Observation, Suspicion

LONGEST_PAUSE_WHILE_STUCK = 12  # in multiples of --stall


class Verdict(NamedTuple):
    """What one look showed."""

    signature: str | None = None  # None: nothing to report
    stuck: bool = False  # the samples show it stuck, for a reason on this host
    deadlock: bool = False
    cycle: bool = False  # confirmed, with every edge observed
    clears: bool = False  # the suspicions are harmless for as long as they do not change


class Look(NamedTuple):
    """What the machine knew when it asked for a look."""

    at: float
    since: float  # from when it counts as stuck, if the look finds it so
    began: float  # the last progress
    due: tuple[Suspicion, ...]
    pending: tuple[Suspicion, ...]
    advancing: bool
    excused: frozenset[int]  # tids of waiters that are known to be harmless
    continues: bool  # the look before it showed the same stall stuck


@dataclass(eq=False)
class Stall:
    since: float
    basis: dict[Hashable, float]  # the suspicions that it rests on, and when each began
    last_look: float = 0
    next_look: float = float("inf")
    stuck_looks: int = 0
    deadlock: bool = False
    hung: bool = False


class StallMachine:
    """Call `observe` every tick. If `begin_look` asks for a look, `conclude` it when it ends."""

    def __init__(self, limits: Limits) -> None:
        self.stall: Stall | None = None
        self._limits = limits
        self._backoff = Backoff(limits)
        self._seen = Observation()
        self._began: dict[Hashable, float] = {}  # of those not cleared, since the last progress
        self._lasted: list[tuple[Suspicion, float]] = []
        self._looking: dict[Hashable, float] | None = None

    def observe(self, now: float, seen: Observation) -> set[str]:
        """Gives the signatures of known stalls that came and went with no look."""
        self._seen = seen
        self._backoff.note(now, seen.suspicions, seen.progress.at)
        self._began = {
            s.key: s.since if s.despite_progress else max(s.since, seen.progress.at)
            for s in seen.suspicions
            if not self._backoff.is_cleared(s)
        }
        ended = [(s, began) for s, began in self._lasted if self._began.get(s.key) != began]
        lasting = [] if self.stall else self._due(now, self._limits.stall)
        self._lasted = [(s, self._began[s.key]) for s in lasting]
        self._follow_stall()
        return {signature for pair in ended if (signature := self._backoff.repeat(*pair))}

    def begin_look(self, now: float) -> Look | None:
        # A look takes about a tick, and is to end as the limit is reached.
        due = self._due(now, self._limits.stall - self._limits.tick)
        if self._looking is not None or not due or not self._is_time(now, due):
            return None
        self._looking = {s.key: self._began[s.key] for s in due}
        # Of what an earlier look found at work, we cannot say since when it is stuck.
        fresh = [b for s in due if self._backoff.is_fresh(s, b := self._began[s.key])]
        since = max(fresh, default=now - self._limits.stall + self._limits.tick)
        continues = bool(self.stall and self.stall.stuck_looks)
        self._backoff.spend(now, due)
        return Look(
            at=now,
            since=self.stall.since if self.stall and continues else since,
            began=self.stall.since if self.stall else since,
            due=tuple(due),
            pending=self._pending(now),
            advancing=self._advancing(now, due),
            excused=self._excused(due),
            continues=continues,
        )

    def may_conclude(self, now: float, look: Look) -> bool:
        return self._reached(now, look.at + self._limits.tick)

    def conclude(self, now: float, look: Look, verdict: Verdict) -> bool:
        """Whether the look is worth a report: what it was taken for may have ended meanwhile."""
        basis, self._looking = self._surviving(self._looking or {}), None
        lasting = (s for s in look.due if s.key in basis)
        self._backoff.learn(lasting, verdict.signature, verdict.clears)
        if not basis or verdict.signature is None:
            self.stall = None if basis else self.stall
            return False
        stall = self.stall = self.stall or Stall(look.since, basis)
        stall.basis, stall.last_look, stall.deadlock = basis, look.at, verdict.deadlock
        if not verdict.stuck or self._advancing(now, list(look.due)):
            self._unstick(stall)
            return True
        if not stall.stuck_looks:
            stall.since = look.since
        if not any(s.stands_alone for s in look.due):
            stall.since = max(stall.since, self._seen.progress.at)
        stall.stuck_looks += 1
        overdue = self._reached(now, self._deadline(stall)) and stall.stuck_looks > 1
        stall.hung = stall.hung or verdict.cycle or overdue
        pause = min(2 ** min(stall.stuck_looks - 1, 10), LONGEST_PAUSE_WHILE_STUCK)
        stall.next_look = look.at + pause * self._limits.stall
        return True

    def _pending(self, now: float) -> tuple[Suspicion, ...]:
        """A probe that merely happens to be in flight is no sign of waiting work."""
        before = now - self._limits.stall / 2
        return tuple(s for s in self._seen.suspicions if s.pending and s.since <= before)

    def _excused(self, due: list[Suspicion]) -> frozenset[int]:
        """One engine's progress does not excuse a wait that began as another's stopped."""
        onset = min((s.since for s in due if s.stands_alone), default=float("inf"))
        cleared = (s for s in self._seen.suspicions if s.key not in self._began)
        older = (s for s in cleared if s.since < onset - self._limits.stall)
        return frozenset(tid for suspicion in older for tid in suspicion.waiters)

    def _follow_stall(self) -> None:
        if not (stall := self.stall):
            return
        left = self._surviving(stall.basis, even_cleared=True)
        if not left:
            self.stall = None
            return
        if len(left) < len(stall.basis):  # what is left may have nothing to do with it
            stall.next_look = min(stall.next_look, stall.last_look + self._limits.stall)
        stall.basis = left
        alone = any(s.stands_alone and s.key in left for s in self._seen.suspicions)
        if self._seen.progress.at > stall.since and not alone:
            self._unstick(stall)

    def _unstick(self, stall: Stall) -> None:
        stall.hung, stall.stuck_looks, stall.next_look = False, 0, float("inf")

    def _surviving(
        self, basis: dict[Hashable, float], even_cleared: bool = False
    ) -> dict[Hashable, float]:
        progressed = self._seen.progress.at
        return {
            s.key: began
            for s in self._seen.suspicions
            if (began := basis.get(s.key)) is not None
            and (even_cleared or s.key in self._began)
            and s.since <= began
            and (s.despite_progress or progressed <= began)
        }

    def _due(self, now: float, age: float) -> list[Suspicion]:
        return [
            s
            for s in self._seen.suspicions
            if s.key in self._began and self._reached(now, self._began[s.key] + age)
        ]

    def _is_time(self, now: float, due: list[Suspicion]) -> bool:
        stall = self.stall
        if not (stall and stall.stuck_looks):
            return any(self._backoff.allows(now, s, self._began[s.key]) for s in due)
        deciding = not stall.hung and self._reached(now, self._deadline(stall) - self._limits.tick)
        return deciding or self._reached(now, stall.next_look)

    def _deadline(self, stall: Stall) -> float:
        patient = self._seen.starting and not stall.deadlock
        return stall.since + (self._limits.startup_timeout if patient else self._limits.fail_after)

    def _advancing(self, now: float, due: list[Suspicion]) -> bool:
        recent = now - self._seen.progress.at < self._limits.stall / 2
        return recent and not any(s.stands_alone for s in due)

    def _reached(self, now: float, time: float) -> bool:
        return now >= time - self._limits.tick / 100  # sums of floats are not exact
