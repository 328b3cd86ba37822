"""The report, in a real browser."""

import sys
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


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_rules_get_four_charts_and_a_table_to_search_and_sort(open_report):
    rules = fimdist.mine(BASKETS, min_support="2%").rules(min_confidence=0.6)
    rows = rules.to_arrow().to_pylist()
    page = open_report(rules)
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    expect(page.locator("dl")).to_contain_text("transactions2,000")
    scatter = page.locator("section", has_text="Support and confidence")
    expect(scatter.locator(".point")).to_have_count(len(rows))

    page.get_by_role("searchbox").fill("Basil garlic")
    wanted = [r for r in rows if {"basil", "garlic"} <= {*r["antecedent"], *r["consequent"]}]
    counts = sorted(row["count"] for row in wanted)
    assert len(set(counts)) > 1
    for order in (counts[::-1], counts):
        page.get_by_role("button", name="count", exact=True).click()
        assert list(map(int, column(page, 3))) == order


def test_a_large_result_says_that_only_some_is_shown(open_report):
    rules = fimdist.mine([list(range(17)), [99]], min_count=1).rules()
    assert len(rules) > 10**6
    page = open_report(rules)
    expect(page.locator("#rows")).to_contain_text(f"5,000 of {len(rules):,} rules")
    expect(page.locator("main")).to_contain_text(f"of {len(rules):,} rules: an even sample")
    assert 2500 < page.locator(".point").count() < 3500


def test_labels_stay_text(open_report):
    labels = ["</script><img src=x>", "<b>bold</b>", '<a href="x">R&amp;D</a>', "{{ 1 }} 茶"]
    page = open_report(fimdist.mine([labels, ["007"]], min_count=1).rules())
    assert set(column(page, 2)) == set(labels)
    ticks = page.locator("section", has_text="Top items").locator(".ytick text")
    assert set(ticks.all_text_contents()) == {*labels, "007"}
    graph = page.locator("section", has_text="The strongest rules")
    assert set(graph.locator(".textpoint text").all_text_contents()) == set(labels)
    expect(page.locator("main img, main b, svg a")).to_have_count(0)


@pytest.mark.parametrize(("min_count", "charts", "rows"), [(1, 2, ["a", "b"]), (2, 0, [])])
def test_itemsets_also_when_there_are_none(open_report, min_count, charts, rows):
    page = open_report(fimdist.mine([["a"], ["b"]], min_count=min_count))
    expect(page.locator(".js-plotly-plot")).to_have_count(charts)
    assert column(page, 1) == rows


def test_only_a_page_is_ever_replaced(tmp_path):
    data = tmp_path / "baskets.csv"
    data.write_text("a\n")
    with pytest.raises(fimdist.OptionError, match="html"):
        fimdist.mine([["a"]], min_count=1).report(data)
    assert data.read_text() == "a\n"


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "fimdist.results.report.page", raising=False)
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(fimdist.FimdistError, match='extra "report"'):
        fimdist.mine([["a"]], min_count=1).report(tmp_path / "report.html")
