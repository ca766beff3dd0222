"""Ranks as people write them."""

from collections.abc import Iterable
from itertools import groupby


def fold_ranges(numbers: Iterable[int]) -> str:
    """[0, 1, 3, 4, 5, 6] gives "0, 1, 3-6"."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)
    return ", ".join(parts)
