"""A report as one page that needs no script and no other file."""

from datetime import datetime, timezone
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hangdog.model.labels import Labels, frame_label
from hangdog.model.report import Report
from hangdog.render import graph, headline, stacks
from hangdog.render.plain import printable


def to_html(report: Report) -> str:
    groups = stacks.fold_stacks(report)
    moment = report.time and datetime.fromtimestamp(report.time, timezone.utc)
    return (
        templates("hangdog.render")
        .get_template("report.html")
        .render(
            report=report,
            moment=moment,
            picture=graph.picture(report),
            groups=groups,
            timeline=_timeline(report),
            labels=Labels(report.threads),
            build_ids=stacks.nameless_libraries(groups),
            frame_label=frame_label,
            frame_origin=stacks.frame_origin,
            headline=headline,
            graph=graph,
        )
    )


@cache
def templates(package: str) -> Environment:
    """A package's templates, in which every value is shown as plain text."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


def _timeline(report: Report) -> list[tuple[str, list[tuple[str, int]]]]:
    """A row for each group of threads or device: its label, and runs of the same reading."""
    threads = {thread.id: thread for thread in report.threads}
    alike: dict[tuple[str, ...], list[str]] = {}
    for thread in dict.fromkeys(t for sample in report.timeline for t in sample.doing):
        cells = tuple(sample.doing.get(thread, "") for sample in report.timeline)
        alike.setdefault(cells, []).append(thread)
    labels = Labels(report.threads)
    rows = [(labels.many(threads[t] for t in ids), cells) for cells, ids in alike.items()]
    readings = [
        {(d.host, d.vendor, d.index): headline.device_reading(d) for d in sample.devices}
        for sample in report.timeline
    ]
    for device in report.devices:
        key = (device.host, device.vendor, device.index)
        rows.append((headline.device_name(device), tuple(r.get(key, "") for r in readings)))
    return [(name, [(text, len(list(run))) for text, run in groupby(row)]) for name, row in rows]
