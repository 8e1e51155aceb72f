import shutil

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from pnml._cli.commands import app


# Playwright keeps an event loop running, which must not outlive the module into Dask's tests.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.fail(
            "The report is tested in Chromium, and there is no `chromium` on PATH. "
            "On Debian: apt-get install chromium",
            pytrace=False,
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def pnml(tmp_path, monkeypatch):
    """Run a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr

    return run


@pytest.fixture
def report(pnml, browser, tmp_path):
    """Run a command with --report and open its page, which must load whole and on its own."""
    tab = browser.new_page(offline=True)
    path, events = tmp_path / "page.html", []
    tab.on("request", lambda request: events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))  # whatever the page blocks
    tab.on("pageerror", events.append)

    def open_page(*arguments):
        pnml(*arguments, "--report", path)
        events.clear()
        tab.goto(path.as_uri())
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
        assert tab.locator("link, iframe, [src]:not([src^='data:'])").count() == 0
        assert tab.locator("script").count() == 1
        assert events == [path.as_uri()]
        return tab

    yield open_page
    tab.close()
    assert events[1:] == []  # nor has anything gone wrong in using it
