"""Decides which suspicions are worth a look now. Pure: every time is given to it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from hangdog.sidecar.settings import Limits
from hangdog.sidecar.suspicion import NEVER, Suspicion

# In multiples of --stall.
LONGEST_PAUSE = 64  # between looks at the same thing
FORGET_AFTER = 3 * LONGEST_PAUSE
PAUSE_BETWEEN_ANY = 4  # once BURST looks have been taken
BURST = 8
_MOST_REMEMBERED = 4096


@dataclass
class _Memory:
    """Of one key, across the times that it is suspected."""

    seen: float
    state: Hashable = None  # its `since` and `scene`
    changed: float = NEVER
    cleared: bool = False
    pause: float = 0
    not_before: float = NEVER
    looked: float = NEVER
    counted: float = NEVER
    signature: str | None = None  # of the incident that it led to last


class Backoff:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._memories: dict[Hashable, _Memory] = {}
        self._budget_full_at = NEVER

    def note(self, now: float, suspicions: Iterable[Suspicion], progressed: float) -> None:
        for suspicion in suspicions:
            memory = self._memories.pop(suspicion.key, None) or _Memory(now)
            self._memories[suspicion.key], memory.seen = memory, now
            if memory.state != (state := (suspicion.since, suspicion.scene)):
                memory.state, memory.changed, memory.cleared = state, now, False
            outlived = progressed > memory.changed + self._limits.stall
            if outlived and suspicion.scene is not None and not suspicion.despite_progress:
                memory.cleared = True  # the server has shown that it works beside this
        oldest = now - FORGET_AFTER * self._limits.stall
        while self._memories:
            key, memory = next(iter(self._memories.items()))
            recent = memory.seen >= oldest and len(self._memories) <= _MOST_REMEMBERED
            if recent or memory.seen == now:
                break
            del self._memories[key]

    def is_cleared(self, suspicion: Suspicion) -> bool:
        return self._memories[suspicion.key].cleared

    def is_fresh(self, suspicion: Suspicion, began: float) -> bool:
        """Whether no look has been taken at it since it began."""
        return self._memories[suspicion.key].looked < began

    def allows(self, now: float, suspicion: Suspicion, began: float) -> bool:
        # However often it has come and gone, a hang must be found in time to fail.
        if self.is_fresh(suspicion, began) and now - began >= self._limits.fail_after / 2:
            return True
        cost = PAUSE_BETWEEN_ANY * self._limits.stall
        in_budget = self._budget_full_at - now <= (BURST - 1) * cost
        return in_budget and now >= self._memories[suspicion.key].not_before

    def spend(self, now: float, suspicions: Iterable[Suspicion]) -> None:
        stall = self._limits.stall
        self._budget_full_at = min(
            max(now, self._budget_full_at) + PAUSE_BETWEEN_ANY * stall,
            now + BURST * PAUSE_BETWEEN_ANY * stall,
        )
        for suspicion in suspicions:
            memory = self._memories[suspicion.key]
            if now - memory.looked > FORGET_AFTER * stall:
                memory.pause = 0
            memory.pause = min(max(stall, 2 * memory.pause), LONGEST_PAUSE * stall)
            memory.looked, memory.not_before = now, now + memory.pause

    def learn(self, suspicions: Iterable[Suspicion], signature: str | None, clear: bool) -> None:
        for suspicion in suspicions:
            if memory := self._memories.get(suspicion.key):
                memory.signature, memory.counted = signature, memory.seen
                same = memory.state == (suspicion.since, suspicion.scene)
                memory.cleared |= clear and same and suspicion.scene is not None

    def repeat(self, suspicion: Suspicion, began: float) -> str | None:
        """The incident to count for a stall that has ended with no report, once for each."""
        memory = self._memories.get(suspicion.key)
        if memory is None or memory.counted >= began:
            return None
        memory.counted = memory.seen
        return memory.signature
