"""The saved page of a real hang, in a real browser."""

from msgspec.structs import replace

from hangdog.render.stored import from_json, save
from tests.integration.browser import opened
from tests.sim.support import machine, server
from tests.support import hangdog

MARKUP = '<img src=x onerror="alert(1)">'


def test_the_page_shows_the_graph_timeline_stacks_and_devices(tmp_path):
    environment = machine(tmp_path)
    with server(environment, "first-launch", "server.cpp") as target:
        hangdog("dump", target.pid, "--out", tmp_path / "out", env=environment)
    with opened(tmp_path / "out" / "report.html") as page:
        assert page.inner_text("h1").startswith("DEADLOCK")
        assert str(target.tids[target.leader]) in page.text_content("svg .culprit text")
        assert page.locator("svg .box").count() == 5
        assert "waiting for rwlock" in page.inner_text(".timeline")
        assert "100% busy" in page.inner_text(".timeline")
        assert "void engine::invokeActivation<" in page.inner_text("details.culprit")
        folded = page.locator("details.idle").first
        assert not folded.locator("table").is_visible()
        folded.locator("summary").click()
        assert folded.locator("table").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    report = from_json((tmp_path / "out" / "report.json").read_bytes())
    report.threads = [replace(thread, name=MARKUP) for thread in report.threads]
    save(report, tmp_path / "named")
    with opened(tmp_path / "named" / "report.html") as page:
        assert MARKUP in page.inner_text("details.culprit summary")
        assert page.locator("img").count() == 0
