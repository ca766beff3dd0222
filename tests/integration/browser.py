"""Opens a saved page in a real Chromium, as whoever gets the file would."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextlib.contextmanager
def opened(path):
    """The page. On leaving, checks that it fetched nothing, showed no dialog and had no error."""
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert not trouble
