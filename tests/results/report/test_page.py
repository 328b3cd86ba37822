"""The report, in a real browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import fimdist

BASKETS = Path(__file__).parents[3] / "examples" / "baskets.csv"


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a result's report offline, and in the end checks that nothing went wrong or out."""
    page = browser.new_page(offline=True)
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    out = tmp_path / "report.html"

    def visit(result):
        result.report(out)
        page.goto(out.as_uri())
        return page

    yield visit
    page.close()
    assert (faults, requests) == ([], [out.as_uri()])


def test_rules_can_be_explored(open_report):
    rules = fimdist.mine(BASKETS, min_support="2%").rules(min_confidence=0.6)
    expect(open_report(rules).locator("#status")).to_have_text(f"All {len(rules)} rules.")


def test_only_a_page_is_ever_replaced(tmp_path):
    data = tmp_path / "baskets.csv"
    data.write_text("a\n")
    with pytest.raises(fimdist.OptionError, match="html"):
        fimdist.mine([["a"]], min_count=1).report(data)
    assert data.read_text() == "a\n"
