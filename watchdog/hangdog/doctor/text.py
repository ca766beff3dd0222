"""A checkup for the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from hangdog.doctor.checks import Checkup, Status
from hangdog.model.ranges import fold_ranges
from hangdog.render.text import wrap


def to_text(checkup: Checkup) -> str:
    return "".join(f"{line}\n" for line in _lines(checkup))


def _lines(checkup: Checkup) -> Iterator[str]:
    column = max(len(check.name) for check in checkup.checks) + 2
    margin = " " * (6 + column)
    several = len({pid for check in checkup.checks for pid in check.pids}) > 1
    said: list[list[str]] = []
    for check in checkup.checks:
        whose = f" (pid {fold_ranges(check.pids)})" if several and check.pids else ""
        yield from wrap(check.summary + whose, f"{check.status.upper()}  {check.name:{column}}")
        if check.advice and check.advice in said:
            yield f"{margin}Try the same steps as above."
            continue
        said.append(check.advice)
        for number, advice in enumerate(check.advice, 1):
            yield from wrap(advice, f"{margin}{number}. " if len(check.advice) > 1 else margin)
    yield from ["", "Gaps"] * bool(checkup.gaps)
    for gap in checkup.gaps:
        yield from wrap(gap, "  - ")
    counts = Counter(check.status for check in checkup.checks)
    yield ""
    yield f"{checkup.state.upper()}  " + ", ".join(f"{counts[s]} {s}" for s in get_args(Status))
