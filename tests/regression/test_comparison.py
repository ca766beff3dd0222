"""What passes, what fails and what only warns."""

import json
from array import array
from collections import Counter
from xml.etree import ElementTree

import pytest

from repro.regression.comparison import compare
from repro.regression.comparison_text import to_junit, to_text
from tests.regression.support import BARE, CELLS, CURED, made_up_run, nightly, store


def compared(before, after):
    return compare({None: before}, {None: after})


@pytest.mark.parametrize(
    ("before", "after", "verdict", "code"),
    [
        ({BARE: 0}, {BARE: 170}, "regression", 1),
        ({BARE: 170}, {BARE: 0}, "improvement", 0),
        ({BARE: 80}, {BARE: 85}, "no-change", 0),
        ({BARE: 0}, {BARE: 1}, "no-change", 0),
        ({CURED: 0}, {CURED: 1}, "regression", 1),
        ({CURED: 1}, {CURED: 2}, "no-change", 0),
        ({BARE: 170}, {BARE: {"wrong-result": 1}}, "regression", 1),
        ({BARE: 0}, {BARE: 0, CURED: {"wrong-result": 1}}, "regression", 1),
        ({BARE: 170, CURED: 0}, {BARE: 0, CURED: 1}, "regression", 1),
        ({BARE: 0, CURED: 0}, {BARE: 0}, "not-compared", 2),
        ({BARE: 0}, {BARE: 0, CURED: 0}, "not-compared", 2),
        ({BARE: 0, CURED: 0}, {BARE: 50}, "regression", 1),
        ({BARE: 0}, {BARE: {"error": 1}}, "not-compared", 2),
        ({BARE: {"error": 1}}, {BARE: 0}, "not-compared", 2),
        ({BARE: 170}, {BARE: {"inconclusive": 100}}, "not-compared", 2),
        ({BARE: {"inconclusive": 1}}, {BARE: 0}, "no-change", 0),
        ({BARE: {"inconclusive": 170}}, {BARE: 0}, "not-compared", 2),
    ],
)
def test_verdicts(before, after, verdict, code):
    result = compared(made_up_run(before), made_up_run(after))
    assert (result.verdict, result.exit_code) == (verdict, code)
    assert ("This covers only" in to_text(result)) == (code == 0)
    suite = ElementTree.fromstring(to_junit(result)).find("testsuite")
    assert (1 if int(suite.get("failures")) else 2 if int(suite.get("errors")) else 0) == code


def test_a_rise_that_counts_alone_may_not_count_among_sixteen():
    assert compared(made_up_run({BARE: 0}), made_up_run({BARE: 8})).exit_code == 1
    quiet = dict.fromkeys(CELLS, 0)
    assert compared(made_up_run(quiet), made_up_run(quiet | {BARE: 8})).exit_code == 0


def test_simulated_against_real_has_no_verdict():
    result = compared(made_up_run({BARE: 0}), made_up_run({BARE: 170}, driver="sim"))
    assert (result.exit_code, result.cells) == (2, [])


@pytest.mark.parametrize(
    ("ending", "code"), [(None, 2), ("error", 2), ("complete", 2), ("budget", 0)]
)
def test_only_a_budget_excuses_missing_trials(ending, code):
    result = compared(made_up_run({BARE: 0}), made_up_run({BARE: {"clean": 160}}, ending=ending))
    assert result.exit_code == code
    assert "after 160 of 170 trials" in to_text(result)


def test_signatures_times_and_few_trials_only_warn():
    before, after = made_up_run({BARE: 5}, trials=20), made_up_run({BARE: 5}, trials=20)
    for run, signature, factor in ((before, "old", 1), (after, "new", 2)):
        tally = run.tallies[BARE]
        tally.signatures = Counter({signature: 5})
        tally.startups = tally.iterations = array("f", [factor + n / 100 for n in range(15)])
    result = compared(before, after)
    assert result.exit_code == 0
    for words in ("changed: new, was old", "slower start-up", "slower iterations", "needs 116 in"):
        assert words in to_text(result)
    assert "slower" not in to_text(compared(after, before))


def test_a_full_night_with_no_change_has_no_warning():
    counts = {name: 0 if cell.expected_clean else 170 for name, cell in CELLS.items()}
    assert "Warning" not in to_text(compared(made_up_run(counts), made_up_run(counts, night=1)))


def test_a_fleet_is_compared_node_by_node():
    good, bad = made_up_run({BARE: 0}), made_up_run({BARE: 30})
    result = compare({None: good}, {"n1": good, "n2": bad})
    assert [(j.node, j.verdict) for j in result.cells] == [
        ("n1", "no-change"),
        ("n2", "regression"),
    ]
    assert compare({"n1": good, "n2": bad}, {"n1": good, "n2": bad}).exit_code == 0
    assert compare({"n1": good, "n2": good}, {"n1": good}).exit_code == 2
    assert compare({None: good}, {"n1": good, "n2": "never-started"}).exit_code == 2
    assert compare({"n1": good}, {None: good}).exit_code == 2


def test_the_command_gives_json_junit_and_an_exit_code(tmp_path):
    before = store(tmp_path / "a", made_up_run({BARE: 0, CURED: 0}))
    after = store(tmp_path / "b", made_up_run({BARE: 17, CURED: 0}, night=1))
    junit = tmp_path / "new" / "junit.xml"
    result = json.loads(
        nightly("compare", before, after, "--json", "--junit", junit, code=1).stdout
    )
    assert result["cells"][0]["candidate"]["interval"] == pytest.approx([0.0593, 0.1553], abs=1e-4)
    assert ElementTree.parse(junit).find("*/testcase[failure]").get("name") == BARE

    missing = nightly("compare", before, tmp_path / "none", "--junit", junit, code=2)
    assert "does not exist" in missing.stderr
    assert ElementTree.parse(junit).getroot().attrib.items() >= {"errors": "1"}.items()


@pytest.mark.parametrize(("before", "after", "words"), [(0, 3, "never"), (3, 0, "always")])
def test_a_flip_in_too_few_trials_is_not_called_no_change(before, after, words):
    result = compared(made_up_run({BARE: before}, trials=3), made_up_run({BARE: after}, trials=3))
    text = to_text(result)
    assert result.exit_code == 0 and "too few trials" in text.splitlines()[0]
    assert f"went from {words}" in text and "needs 5 trials" in text and "| 0.05 " in text


def test_a_first_hang_that_may_be_chance_warns():
    assert "it hung, and did not" in to_text(
        compared(made_up_run({BARE: 0}), made_up_run({BARE: 2}))
    )


def test_a_night_that_found_no_gpu_is_no_pass():
    after = made_up_run({BARE: 0})
    after.manifest.machine = None
    assert compared(made_up_run({BARE: 0}), after).exit_code == 2


def test_a_run_that_cannot_be_read_replaces_last_nights_junit(tmp_path):
    good, junit = store(tmp_path / "a", made_up_run({BARE: 0})), tmp_path / "junit.xml"
    (tmp_path / "b" / "nightly.json").mkdir(parents=True)
    for bad in (tmp_path / "b", tmp_path / "<\x1b\udcff"):
        nightly("compare", good, good, "--junit", junit)
        result = nightly("compare", good, bad, "--json", "--junit", junit, code=2)
        assert json.loads(result.stdout)["verdict"] == "not-compared"
        assert ElementTree.parse(junit).getroot().get("errors") == "1"
