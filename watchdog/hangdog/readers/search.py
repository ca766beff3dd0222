"""Finds the few lines of a large block that any reader cares about, without visiting the rest."""

import re
from functools import cache

import hyperscan

from hangdog.readers.logs import KEYWORDS
from hangdog.readers.stacks.reader import PATTERNS

LOG, STACK = 1, 2


@cache
def _database() -> hyperscan.Database:
    kinds = dict.fromkeys(map(re.escape, KEYWORDS), LOG) | dict.fromkeys(PATTERNS, STACK)
    database = hyperscan.Database()
    database.compile(expressions=[pattern.encode() for pattern in kinds], ids=list(kinds.values()))
    return database


def hits(block: bytes) -> list[tuple[int, int]]:
    """Where each keyword ends, and whether it is a log's or a stack's, in order."""
    found: list[tuple[int, int]] = []
    _database().scan(block, lambda kind, _start, end, _flags, _data: found.append((end - 1, kind)))
    found.sort()
    return found
