"""Logs and vendor tools' output, read into Events. One file a format."""

from hangdog.model.events import Event
from hangdog.readers.lines import Line
from hangdog.readers.logs import (
    ascend,
    crashes,
    gaudi,
    glibc,
    hccn,
    nccl,
    pytorch,
    ras,
    servers,
    tensorflow,
    torchrun,
    xid,
)
from hangdog.readers.logs.folding import Folder
from hangdog.readers.logs.rules import Follower, Rule

_FORMATS = (pytorch, torchrun, nccl, servers, gaudi, xid, ascend, tensorflow, glibc, crashes)
RULES: tuple[Rule, ...] = tuple(rule for module in _FORMATS for rule in module.RULES)
FOLLOWERS: tuple[type[Follower], ...] = (
    crashes.Tracebacks,
    torchrun.Summary,
    ras.Text,
    ras.Json,
    hccn.Session,
    gaudi.Buckets,
)

# A line without one of these can be skipped, unless the reader wants the next line. They are rare
# in a healthy log.
KEYWORDS: tuple[str, ...] = tuple(
    dict.fromkeys(
        [word for rule in RULES for word in rule.keywords]
        + [word for follower in FOLLOWERS for word in follower.KEYWORDS]
    )
)

# Signs of work are too common to search for. They matter only after a wait, to show that it ended.
_WAITS = ("phase", "engine-waiting", "engine-timeout", "build-lock", "shuffle-buffer")
_LINES_AFTER_A_WAIT = 200

_RULES_OF: dict[str, list[Rule]] = {word: [] for word in KEYWORDS}
for _rule in (*RULES, *servers.SIGNS_OF_WORK):
    for _word in _rule.keywords:
        _RULES_OF.setdefault(_word, []).append(_rule)


class LogReader:
    """Reads one log, in bounded memory. `events()` may be called at any time, and again later."""

    def __init__(self) -> None:
        self._folder = Folder()
        self._followers = [follower() for follower in FOLLOWERS]
        self._lines_wanted = 0
        self.wants_next = False  # whether the next line matters even without a keyword

    def feed(self, line: Line) -> None:
        text = line.text
        found = [word for word in _RULES_OF if word in text]
        if not found and not self.wants_next:
            return
        self._lines_wanted -= 1
        for rule in dict.fromkeys(rule for word in found for rule in _RULES_OF[word]):
            for event in rule.read(line):
                self._add(event)
        self.wants_next = False
        for follower in self._followers:
            if follower.lines_wanted or any(word in follower.KEYWORDS for word in found):
                follower.lines_wanted = max(0, follower.lines_wanted - 1)
                for event in follower.read(line):
                    self._add(event)
                self.wants_next |= follower.lines_wanted > 0
        self.wants_next |= self._lines_wanted > 0

    def events(self) -> list[Event]:
        return self._folder.events()

    def processes(self) -> int:
        """How many have been heard."""
        return len(self._folder.processes)

    def _add(self, event: Event) -> None:
        if event.kind in _WAITS:
            self._lines_wanted = _LINES_AFTER_A_WAIT
        elif event.kind == "ready":
            self._lines_wanted = 0
        self._folder.add(event)
