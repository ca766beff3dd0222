"""Picks a few series out of a page of Prometheus metrics, whatever else is on it."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

MOST_SERIES = 2000
Labels = frozenset[tuple[str, str]]


class Selector(NamedTuple):
    """A metric's name, and labels that a series must have: `name{method="POST"}`."""

    name: str
    labels: Labels

    @staticmethod
    @lru_cache(maxsize=MOST_SERIES)
    def parse(text: str) -> "Selector":
        # Slow to import, and `hangdog run` starts the server first.
        from prometheus_client.parser import text_string_to_metric_families

        try:
            (family,) = text_string_to_metric_families(f"{text} 0\n")
            (sample,) = family.samples
            if re.fullmatch(r"[\w:]+(\{.*\})?", text):
                return Selector(sample.name, frozenset(sample.labels.items()))
        except (ValueError, IndexError):
            pass
        raise ValueError(f"{text!r} is no name of a metric, with or without labels")

    def covers(self, series: "Selector") -> bool:
        return self.name == series.name and self.labels <= series.labels


def values(page: bytes, names: Iterable[str]) -> dict[Selector, float]:
    """A line that makes no sense is left out."""
    found: dict[Selector, float] = {}
    page = b"\n" + page
    for name in names:
        for series, value in _series(page, name):
            found[series] = value
            if len(found) >= MOST_SERIES:
                return found
    return found


def _series(page: bytes, name: str) -> Iterator[tuple[Selector, float]]:
    # Parsing the whole page, mostly histograms, would take a hundred times as long.
    line = rb"\n(%b(?:\{[^\n]{0,2000}\})?)[ \t]+(\S{1,40})" % re.escape(name.encode())
    for _, match in zip(range(MOST_SERIES), re.finditer(line, page), strict=False):
        try:
            series, value = Selector.parse(match[1].decode(errors="replace")), float(match[2])
        except ValueError:
            continue
        if math.isfinite(value):
            yield series, value
