"""The page of many runs, in a real browser, away from the runs' folders."""

import shutil

import msgspec

from repro.regression.model import Fleet, Node
from tests.integration.browser import opened
from tests.regression.support import BARE, CELLS, FORMAT_1, NOW, made_up_run, nightly, store

MARKUP = '<img src=x onerror="alert(1)">'
VERSIONS = {"535.54.03": 0, "535.183.01": 0, "550.54.15": 1, "560.35.03": 40, "570.86.10": 170}


def made_up_fleet(folder):
    for night, (version, hangs) in enumerate(VERSIONS.items()):
        for node in ("gpu01", MARKUP):
            counts = {name: hangs * (not cell.expected_clean) for name, cell in CELLS.items()}
            if node == MARKUP and night == 4:
                counts[BARE] = {"hang": 160, "error": 10}
            run = made_up_run(counts, version=version, night=night, node=node)
            store(folder / run.manifest.id, run)
    nodes = [Node("gpu01", "finished"), Node("gpu03", "never-started", MARKUP)]
    (folder / "fleet.json").write_bytes(msgspec.json.encode(Fleet(started=NOW, nodes=nodes)))


def test_the_page_stands_alone_and_leads_to_each_hangs_report(tmp_path):
    made_up_fleet(runs := tmp_path / "runs")
    nightly("report", runs, FORMAT_1, "--html", tmp_path / "page.html")
    shutil.rmtree(runs)
    with opened(tmp_path / "page.html") as page:
        assert "First version that changed: 560.35.03" in page.inner_text(".verdict")
        heads = page.locator(".versions").first.locator("thead th").all_inner_texts()
        assert heads[1:] == list(VERSIONS)
        assert page.locator("figure").first.locator(".point").count() == len(VERSIONS)
        assert "process-per-gpu" in page.inner_text(".costs")
        assert page.locator(".nodes tbody tr").count() == 2 * len(VERSIONS)
        assert "10 error" in page.inner_text(".matrix")
        assert MARKUP in page.inner_text(".fleet") and MARKUP in page.inner_text(".nodes")
        assert page.locator("img").count() == 0
        assert "SIMULATED" in page.inner_text(".note")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        assert not page.locator("iframe").first.is_visible()
        page.locator(".matrix a").first.click()
        report = page.frame_locator(".hang:target iframe")
        assert report.locator("h1").is_visible()
        assert report.locator("h1").inner_text().startswith("DEADLOCK")
        assert (
            report.locator(".frames")
            .first.evaluate("e => getComputedStyle(e).font")
            .endswith("monospace")
        )
