import re
from typing import get_args

from hangdog.model.report import Cause
from tests.support import ROOT


def test_every_cause_has_one_entry_with_evidence_and_advice():
    page = (ROOT / "docs" / "causes.md").read_text()
    entries = re.findall(r"^### `([\w-]+)`\n(.*?)(?=^##|\Z)", page, re.MULTILINE | re.DOTALL)
    assert sorted(cause for cause, _ in entries) == sorted(get_args(Cause))
    assert not [cause for cause, text in entries if "Evidence:" not in text or "\n1. " not in text]
