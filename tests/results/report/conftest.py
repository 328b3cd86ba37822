import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.results.report.reader import Reader

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def read(browser, tmp_path):
    """Opens a result's report offline, and in the end checks that nothing went wrong or out."""
    out = tmp_path / "report.html"
    pages, faults, requests = [], [], set()

    def visit(result, **context):
        result.report(out)
        pages.append(page := browser.new_page(offline=True, **context))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(out.as_uri())
        if len(result) and context.get("java_script_enabled", True):
            page.wait_for_selector("body.scripted")
        return Reader(page)

    yield visit
    for page in pages:
        page.close()
    assert (faults, requests - {out.as_uri()}) == ([], set())
