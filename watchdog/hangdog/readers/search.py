"""Finds the few lines of a large block that any reader cares about, without visiting the rest."""

import contextlib
from collections import Counter, defaultdict
from functools import lru_cache

import hyperscan

from hangdog.readers.logs import KEYWORDS
from hangdog.readers.stacks.reader import PATTERNS, PATTERNS_OF_LOGS

# Past this many in one file, a message is a flood, and only the last of each block is read.
FLOOD = 2_000
FLOOD_PER_PROCESS = 16  # more, so that every rank of a large job is heard
MOST_FLOOD = 40_000
_END_OF_BLOCK = 32 << 10  # where the last of a flood of stack-like lines is looked for

_ALSO_IN_LOGS = frozenset(PATTERNS.index(pattern) for pattern in PATTERNS_OF_LOGS)
_NONE: frozenset[int] = frozenset()

# The offset of a byte in the line, whether a stack's pattern (else a log's keyword) is there, and
# the number of that pattern.
Hit = tuple[int, bool, int]


@lru_cache(maxsize=16)
def _database(is_stack: bool, without: frozenset[int]) -> hyperscan.Database:
    """Two, because compiling the literals together with the expressions takes ten times as long."""
    patterns = PATTERNS if is_stack else KEYWORDS
    ids = [number for number in range(len(patterns)) if number not in without]
    database = hyperscan.Database()
    database.compile([patterns[number].encode() for number in ids], ids, literal=not is_stack)
    return database


def _scan(block: bytes, is_stack: bool, without: frozenset[int]) -> dict[int, list[int]]:
    ends: dict[int, list[int]] = defaultdict(list)
    _database(is_stack, without).scan(block, lambda id, _s, end, _f, _d: ends[id].append(end))
    return ends


def has_dump(block: bytes) -> bool:
    """Whether it has a line that only a debugger or a profiler prints."""
    with contextlib.suppress(hyperscan.ScanTerminated):
        _database(True, _ALSO_IN_LOGS).scan(block, lambda *_: True)
        return False
    return True


class Search:
    """Searches the blocks of one file."""

    def __init__(self) -> None:
        self.floods: set[tuple[bool, int]] = set()  # the patterns that are thinned at present
        self._counts: Counter[tuple[bool, int]] = Counter()

    def note_floods(self, processes: int) -> None:
        limit = min(MOST_FLOOD, FLOOD + FLOOD_PER_PROCESS * processes)
        self.floods.update(key for key, count in self._counts.items() if count > limit)

    def count_stack_hit(self, pattern: int) -> None:
        """Call it for a line that is read only for this hit: a dump's own frames are no flood."""
        self._counts[True, pattern] += pattern in _ALSO_IN_LOGS

    def log_hits(self, block: bytes) -> list[Hit]:
        floods = self._floods(is_stack=False)
        ends = _scan(block, False, floods)
        self._counts.update({(False, pattern): len(found) for pattern, found in ends.items()})
        hits = [(end - 1, False, pattern) for pattern, found in ends.items() for end in found]
        last = ((block.rfind(KEYWORDS[pattern].encode()), False, pattern) for pattern in floods)
        return sorted(hits + [hit for hit in last if hit[0] >= 0])

    def stack_hits(self, block: bytes) -> list[Hit]:
        floods = self._floods(is_stack=True)
        ends = _scan(block, True, floods)
        if floods:
            start = max(0, len(block) - _END_OF_BLOCK)
            last = _scan(block[start:], True, _NONE)
            ends |= {pattern: [start + last[pattern][-1]] for pattern in floods.intersection(last)}
        return [(end - 1, True, pattern) for pattern, found in ends.items() for end in found]

    def _floods(self, is_stack: bool) -> frozenset[int]:
        return frozenset(pattern for kind, pattern in self.floods if kind == is_stack)
