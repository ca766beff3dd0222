"""Many runs, by driver version."""

import errno
import os
import shutil

import pytest

from repro.regression.history import read_history
from repro.regression.page import to_html
from tests.regression.support import BARE, CURED, FORMAT_1, made_up_run, nightly, run_command, store


def test_versions_are_pooled_in_order_and_a_copy_counts_once(tmp_path):
    nights = [("550.9", 40), ("550.127.05", 40), ("535.54.03", 0), ("535.54.03", 1)]
    for night, (version, hangs) in enumerate(nights):
        store(tmp_path / str(night), made_up_run({BARE: hangs}, version=version, night=night))
    shutil.copytree(tmp_path / "3", tmp_path / "baseline")
    history = read_history([tmp_path, tmp_path / "0", FORMAT_1])
    versions = history.versions(simulated=False)
    assert [(v.label, v.tallies[BARE].answers, len(v.changes)) for v in versions] == [
        ("535.54.03", 340, 0),
        ("550.9", 170, 1),
        ("550.127.05", 170, 0),
    ]
    assert [version.label for version in history.versions(simulated=True)] == ["sim"]
    assert "First version that changed: 550.9<" in to_html(history)


def test_a_new_library_under_one_driver_is_another_version(tmp_path):
    for night, nccl in enumerate(("2.18.5", "2.21.5")):
        folder = store(tmp_path / nccl, made_up_run({BARE: 0}, night=night))
        (folder / "nightly.json").write_text(
            (folder / "nightly.json").read_text().replace("2.18.5", nccl)
        )
    labels = [version.label for version in read_history([tmp_path]).versions(simulated=False)]
    assert labels == ["535.54.03, NCCL 2.18.5", "535.54.03, NCCL 2.21.5"]


def test_a_damaged_run_is_named_and_the_rest_is_reported(tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "nightly.json").write_text("{")
    result = nightly("report", FORMAT_1, tmp_path, "--html", tmp_path / "page.html", code=2)
    page = (tmp_path / "page.html").read_text()
    assert "is damaged" in result.stderr and "is damaged" in page
    assert "SIMULATED" in page and "DEADLOCK" in page


def test_different_commands_are_not_pooled(tmp_path):
    for name, command in (("before", "exit 0"), ("after", "true '<b>'")):
        run_command(tmp_path / name, command)
    history = read_history([tmp_path])
    (version,) = history.versions(simulated=False)
    assert list(version.tallies) == ["command 1", "command 2"]
    assert "command 2: <code>true &#39;&lt;b&gt;&#39;</code>" in to_html(history)


def test_a_folder_that_cannot_be_entered_is_named(tmp_path, monkeypatch):
    def scandir(path, scan=os.scandir):  # root is refused nothing
        if os.path.basename(path) in ("closed", "lost+found"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scan(path)

    for name in ("closed", "lost+found"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    (problem,) = read_history([FORMAT_1, tmp_path]).unreadable
    assert "closed" in problem


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({BARE: {"wrong-result": 1}}, {BARE: 0}, f"1: {BARE}: 1 of 3 trials: wrong-result"),
        ({BARE: 0}, {BARE: 3}, "from never hanging to always"),
        ({BARE: 0}, {CURED: 3}, "No cell could be compared"),
    ],
)
def test_the_pages_verdict_hides_no_bad_news(tmp_path, before, after, words):
    for version, counts in (("1", before), ("2", after)):
        store(tmp_path / version, made_up_run(counts, trials=3, version=version))
    assert words in to_html(read_history([tmp_path]))
