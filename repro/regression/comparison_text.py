"""A comparison as a table, and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hangdog.model.ranges import plural
from hangdog.render.plain import printable
from repro.regression.comparison import Comparison
from repro.regression.model import Manifest
from repro.regression.verdicts import Judgement, Rate, too_few
from repro.regression.words import lines, moment, paragraphs, percent, table

_HEADLINES = {
    "regression": "REGRESSION",
    "not-compared": "COULD NOT COMPARE",
    "improvement": "IMPROVEMENT",
    "no-change": "NO CHANGE",
}
_JUNIT_TAGS = {"regression": "failure", "not-compared": "error"}


def rate_text(rate: Rate | None) -> str:
    if rate is None:
        return "-"
    low, high = map(percent, rate.interval)
    return f"{rate.hangs}/{rate.trials} {percent(rate.rate)} ({low} to {high})"


def to_text(comparison: Comparison) -> str:
    cells = comparison.cells
    heads = ("Cell", "Baseline (95% interval)", "Candidate (95% interval)", "Holm p", "Verdict")
    rows = [
        (_name(j), rate_text(j.baseline), rate_text(j.candidate), _p(j), j.verdict) for j in cells
    ]
    covers = f"This covers only: {', '.join(comparison.covers)}."
    return paragraphs(
        lines([_headline(comparison), *comparison.notes]),
        lines(
            [*_runs("Baseline ", comparison.baseline), *_runs("Candidate", comparison.candidate)]
        ),
        table(heads, rows) if rows else "",
        lines([*comparison.problems, *(f"{_name(j)}: {j.reason}" for j in cells if j.reason)]),
        lines(f"Hang report: {path}" for path in comparison.reports),
        lines(f"Warning: {warning}" for warning in _warnings(comparison)),
        lines([covers] * (comparison.exit_code == 0)),
    )


def to_junit(comparison: Comparison) -> bytes:
    name = "hangdog.nightly" + ".simulated" * comparison.simulated
    suite = Element("testsuite", name=name)
    for judgement in comparison.cells:
        case = SubElement(suite, "testcase", classname=name, name=printable(_name(judgement)))
        rates = f"{rate_text(judgement.candidate)}, was {rate_text(judgement.baseline)}"
        if tag := _JUNIT_TAGS.get(judgement.verdict):
            SubElement(case, tag, message=printable(judgement.reason)).text = rates
        few = [too_few(judgement.trials_needed)] if judgement.trials_needed else []
        SubElement(case, "system-out").text = lines([rates, *judgement.warnings, *few])
    for problem in map(printable, comparison.problems):
        SubElement(SubElement(suite, "testcase", classname=name, name=problem), "error").set(
            "message", problem
        )
    for attribute, path in (("tests", "*"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(attribute, str(len(suite.findall(path))))
    SubElement(suite, "system-out").text = to_text(comparison)
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _headline(comparison: Comparison) -> str:
    cells, headline = comparison.cells, _HEADLINES[comparison.verdict]
    if comparison.verdict == "no-change" and (thin := sum(bool(j.trials_needed) for j in cells)):
        return f"{headline} SHOWN, but too few trials to rule one out in {_share(thin, len(cells))}"
    count = sum(j.verdict == comparison.verdict for j in cells)
    return f"{headline} in {_share(count, len(cells))}" if count else headline


def _share(count: int, cells: int) -> str:
    return f"{count} of {cells} {plural('cell', cells)}"


def _runs(side: str, manifests: list[Manifest]) -> Iterator[str]:
    for manifest in manifests:
        node = f"{manifest.node}, " if manifest.node else ""
        yield f"{side}  {moment(manifest.started)}, {node}{manifest.title}"


def _warnings(comparison: Comparison) -> Iterator[str]:
    yield from comparison.warnings
    for judgement in comparison.cells:
        yield from (f"{_name(judgement)}: {warning}" for warning in judgement.warnings)
    needs = Counter(j.trials_needed for j in comparison.cells if j.trials_needed)
    for needed, count in needs.items():
        yield f"{_share(count, len(comparison.cells))}: {too_few(needed)}"


def _name(judgement: Judgement) -> str:
    return f"{judgement.node}: {judgement.cell}" if judgement.node else judgement.cell


def _p(judgement: Judgement) -> str:
    """For the way that the rate moved."""
    both = [p for p in (judgement.p_adjusted, judgement.p_fall_adjusted) if p is not None]
    return f"{min(both):.2g}" if both else "-"
