"""Stored JSON keeps opening, and docs/json.md describes all of it."""

import json
import re

import msgspec.inspect
import pytest

from hangdog.model.report import Report
from hangdog.render.stored import from_json, to_json
from repro.series import Series
from tests.regression.support import FORMAT_1
from tests.support import ROOT, report_of

# Never make this file again: it stands for the reports that users have saved.
(STORED,) = FORMAT_1.glob("hangs/*/report.json")


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, item in items for leaf in leaves(item, (*path, key))}
    return {(path, json.dumps(value))}


def test_a_report_of_format_1_opens_whole():
    stored = STORED.read_bytes()
    opened = json.loads(to_json(from_json(stored)))
    assert leaves(json.loads(stored)) - leaves(opened) == set()


def test_analyze_gives_a_report_of_format_1_its_verdict():
    report = report_of("analyze", STORED)
    assert (report["state"], report["findings"][0]["cause"]) == ("deadlock", "cuda-lazy-loading")


def field_names(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        yield from field_names(field.type)
    for inner in filter(None, [*getattr(kind, "types", ()), getattr(kind, "item_type", None)]):
        yield from field_names(inner)


@pytest.mark.parametrize("document", [Report, Series])
def test_the_page_names_every_field(document):
    named = set(re.findall("`(.+?)`", (ROOT / "docs" / "json.md").read_text()))
    fields = set(field_names(msgspec.inspect.type_info(document)))
    assert "build_id" in fields
    assert fields - named == set()
