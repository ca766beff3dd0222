"""A report for the terminal: verdict, chain, what to try, then folded stacks."""

from collections.abc import Iterator
from itertools import groupby

from hangdog.diagnosis.frames import is_interpreter
from hangdog.model.labels import Labels, frame_label
from hangdog.model.ranges import plural
from hangdog.model.report import Finding, Link, Report
from hangdog.model.threads import Thread
from hangdog.render import headline
from hangdog.render.plain import printable
from hangdog.render.stacks import Group, fold_stacks, frame_origin, nameless_libraries

WIDTH = 100
WIDEST_SUBJECT = 44
WIDEST_FRAME = 64
DEEPEST_INDENT = 8


def to_text(report: Report, *, all_threads: bool = False) -> str:
    return "".join(f"{printable(line).rstrip()}\n" for line in _lines(report, all_threads))


def _lines(report: Report, all_threads: bool) -> Iterator[str]:
    yield f"{report.state.upper()}  {headline.subject(report)}"
    for note in report.notes:
        yield from wrap(note, "Note: ")
    if not report.findings:
        yield headline.nothing_found(report)
    for number, finding in enumerate(report.findings):
        yield from [""] * bool(number)
        yield from _finding(finding, first=not number)
    if report.gaps:
        yield from ("", "Gaps")
        for gap in report.gaps:
            yield from wrap(gap, "  - ")
    if report.devices:
        yield from ("", "Devices")
        for device in report.devices:
            name = " ".join(filter(None, (device.host, headline.device_name(device), device.name)))
            yield f"  {name}: {headline.device_reading(device)}"
    if report.threads:
        yield from _stacks(report, all_threads)


def _finding(finding: Finding, *, first: bool) -> Iterator[str]:
    repeats = f", {finding.count} times" if finding.count > 1 else ""
    text = f"{finding.summary} [{finding.cause}{repeats}]"
    yield from wrap(text, f"{headline.lead_in(finding, first=first)}: ", indent=2)
    if finding.chain:
        yield ""
        yield from _chain(finding.chain)
    yield from [""] * bool(finding.details)
    for detail in finding.details:
        yield from wrap(detail, "  - ")
    yield from ["", "Try"] * bool(finding.advice)
    for number, advice in enumerate(finding.advice, 1):
        yield from wrap(advice, f"  {number}. ")


def _chain(chain: list[Link]) -> Iterator[str]:
    subjects = [
        "  " * min(link.depth, DEEPEST_INDENT) + ("└ " if link.depth else "  ") + link.subject
        for link in chain
    ]
    column = max((len(s) for s, x in zip(subjects, chain, strict=True) if x.detail), default=0)
    column = min(column, WIDEST_SUBJECT)
    rows = [f"{s:{column}}   {x.detail}".rstrip() for s, x in zip(subjects, chain, strict=True)]
    width = min(max(map(len, rows)), WIDTH)
    for row, link in zip(rows, chain, strict=True):
        yield f"{row:{width}}   {link.evidence or ''}"


def _stacks(report: Report, all_threads: bool) -> Iterator[str]:
    labels = Labels(report.threads)
    groups = fold_stacks(report)
    # With nothing else to show, the idle stacks are the answer to "what is it doing?".
    everything = all_threads or not report.findings
    shown = [group for group in groups if everything or group.role != "idle"]
    yield from ("", "Stacks, innermost first")
    for group in shown:
        yield from _group(group, labels)
    if idle := sum(len(group.threads) for group in groups[len(shown) :]):
        yield from ("", f"  {idle} idle {plural('thread', idle)} (--all-threads shows all)")
    if libraries := nameless_libraries(shown):
        yield from ("", "Build ids")
        yield from (f"  {build_id}  {module}" for build_id, module in libraries.items())


def _group(group: Group, labels: Labels) -> Iterator[str]:
    thread = group.threads[0]
    label = labels.many(group.threads)
    if len(group.threads) == 1 and thread.tid is not None and str(thread.tid) not in label:
        label += f" (thread {thread.tid})"
    yield from ("", f"  {label}" + (f": {group.status}" if group.status else ""))
    rows = list(_frame_rows(thread))
    column = min(max((len(name) for name, _ in rows), default=0), WIDEST_FRAME)
    yield from (f"      {name:{column}}  {origin}" for name, origin in rows)
    if thread.truncated:
        yield f"      … cut short: {thread.truncated}"
    yield from ["    Python"] * bool(thread.frames and thread.python_frames)
    yield from (f"      {line}" for line in group.python_lines)


def _frame_rows(thread: Thread) -> Iterator[tuple[str, str]]:
    """Native frames, with the interpreter's own counted where Python frames say it better."""
    python = bool(thread.python_frames)
    for counted, run in groupby(thread.frames, lambda frame: python and is_interpreter(frame)):
        frames = list(run)
        if counted and len(frames) > 2:
            yield frame_label(frames[0]), frame_origin(frames[0])
            yield f"… {len(frames) - 1} more interpreter frames", ""
        else:
            yield from ((frame_label(frame), frame_origin(frame)) for frame in frames)


def wrap(text: str, lead: str, indent: int | None = None) -> list[str]:
    import textwrap

    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * (indent or len(lead)),
        break_long_words=False,
        break_on_hyphens=False,
    )
