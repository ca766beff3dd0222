"""Work pending and no progress, for each engine, from one page of metrics after another."""

from collections import defaultdict
from collections.abc import Sequence

from hangdog.sidecar import exposition
from hangdog.sidecar.exposition import Selector
from hangdog.sidecar.profiles import Profile
from hangdog.sidecar.suspicion import Progress, Suspicion

Engine = tuple[tuple[str, str], ...]  # its labels
Series = dict[Selector, float]
_MOST_LABEL = 80


class Engines:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profile: Profile | None = None  # the first whose metrics are on the page
        self.progress = Progress()
        self.suspicions: list[Suspicion] = []
        self.paused = False
        self._profiles = profiles
        self._counters: dict[Engine, Series] | None = None
        self._since: dict[Engine, float] = {}

    def read(self, at: float, page: bytes) -> bool:
        """False if the page has none of the metrics that we know."""
        for profile in [self.profile] if self.profile else self._profiles:
            pending, progress, paused = (
                _by_engine(page, selectors, profile.engine_labels)
                for selectors in (profile.pending, profile.progress, profile.paused)
            )
            if pending or progress:
                self.profile = profile
                resting = {engine for engine, series in paused.items() if any(series.values())}
                self.paused = bool(resting)
                self._advance(at, progress)
                self._suspect(at, {e: s for e, s in pending.items() if e not in resting}, progress)
                return True
        self.suspicions = []
        return False

    def _advance(self, at: float, counters: dict[Engine, Series]) -> None:
        known, self._counters = self._counters, counters
        for engine, series in counters.items() if known is not None else ():
            before = (known or {}).get(engine, {})
            if moved := [name for name, value in series.items() if value != before.get(name, 0)]:
                self.progress = Progress(at, f"{moved[0].name} moves")
                self._since.pop(engine, None)

    def _suspect(
        self, at: float, gauges: dict[Engine, Series], counters: dict[Engine, Series]
    ) -> None:
        waiting = {e: {n: v for n, v in s.items() if v > 0} for e, s in gauges.items()}
        self._since = {e: self._since.get(e, at) for e, series in waiting.items() if series}
        self.suspicions = [
            Suspicion(
                key=("pending", engine),
                since=since,
                scene=frozenset(waiting[engine].items()),
                pending=_phrase(engine, waiting[engine]),
                # The front end's gauges belong to no engine, and any progress answers them.
                despite_progress=bool(engine)
                and len(counters.keys() - {()}) > 1
                and engine in counters,
            )
            for engine, since in self._since.items()
        ]


def _by_engine(page: bytes, texts: Sequence[str], labels: Sequence[str]) -> dict[Engine, Series]:
    selectors = [Selector.parse(text) for text in texts]
    found: dict[Engine, Series] = defaultdict(dict)
    for series, value in exposition.values(page, {s.name for s in selectors}).items():
        if any(selector.covers(series) for selector in selectors):
            found[tuple(sorted(x for x in series.labels if x[0] in labels))][series] = value
    return found


def _phrase(engine: Engine, gauges: Series) -> str:
    # Ranks may each repeat the figure, so a sum would overstate it.
    largest = {series.name: value for series, value in sorted(gauges.items(), key=lambda x: x[1])}
    whose = ", ".join(f"{name} {value[:_MOST_LABEL]}" for name, value in engine)
    figures = " and ".join(f"{name} is {value:g}" for name, value in sorted(largest.items()))
    return f"{figures}{f' for {whose}' if whose else ''}, and its counters are flat"
