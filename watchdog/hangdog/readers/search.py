"""Finds the few lines of a large block that any reader cares about, without visiting the rest."""

from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import hyperscan

from hangdog.readers.logs import KEYWORDS
from hangdog.readers.stacks.reader import PATTERNS, PATTERNS_OF_LOGS

# Past this many in one file, a message is a flood, and only the last of each block is read.
FLOOD = 20_000

_FLOODING = frozenset(PATTERNS.index(pattern) for pattern in PATTERNS_OF_LOGS)


class Hit(NamedTuple):
    offset: int  # of a byte in the line
    is_stack: bool  # else a log's message
    floods: bool


@cache
def _database(is_stack: bool) -> hyperscan.Database:
    """Two, because compiling the literals together with the expressions takes ten times as long."""
    patterns = [pattern.encode() for pattern in (PATTERNS if is_stack else KEYWORDS)]
    database = hyperscan.Database()
    database.compile(expressions=patterns, ids=list(range(len(patterns))), literal=not is_stack)
    return database


class Search:
    """Searches the blocks of one file."""

    def __init__(self) -> None:
        self.flooded = False
        self._counts: Counter[tuple[bool, int]] = Counter()

    def hits(self, block: bytes) -> list[Hit]:
        return sorted(self._find(block, is_stack=False) + self._find(block, is_stack=True))

    def _find(self, block: bytes, is_stack: bool) -> list[Hit]:
        ends: dict[int, list[int]] = defaultdict(list)
        _database(is_stack).scan(block, lambda id, _start, end, _flags, _data: ends[id].append(end))
        hits = []
        for pattern, offsets in ends.items():
            floods = self._counts[is_stack, pattern] > FLOOD
            if not is_stack or pattern in _FLOODING:
                self._counts[is_stack, pattern] += len(offsets)
            self.flooded |= floods
            hits += [Hit(end - 1, is_stack, floods) for end in offsets[-1 if floods else 0 :]]
        return hits
