"""Numbers, times and tables as people read them."""

import io
import time
from collections.abc import Iterable, Sequence

from hangdog.errors import HangdogError
from hangdog.render.plain import printable


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def percent(share: float) -> str:
    """Never rounds a rare hang to 0%, nor a rare clean trial to 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def cause_of(error: Exception) -> str:
    return printable(error.cause if isinstance(error, HangdogError) else str(error))


def lines(texts: Iterable[str]) -> str:
    return "\n".join(map(printable, texts))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Never wrapped or coloured: it is read in cron's mail and in CI logs."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(*heads, box=box.MARKDOWN, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*map(printable, row))
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None, markup=False, emoji=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
