"""Counts, and lists of ranks or devices, as people write them."""

from collections.abc import Iterable
from itertools import groupby


def fold_ranges(numbers: Iterable[int]) -> str:
    """[0, 1, 3, 4, 5, 6] gives "0, 1, 3-6"."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)
    return ", ".join(parts)


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def numbers_label(noun: str, numbers: Iterable[int]) -> str:
    """Such as "rank 2" or "GPUs 0, 1, 3-6"."""
    distinct = set(numbers)
    return f"{plural(noun, len(distinct) or 1)} {fold_ranges(distinct)}"
