"""Filters, charts, the table and the saved file, each against the result's own rows."""

from collections import Counter

import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.results.about.glossary import columns_of
from fimdist.results.report import best_rows, payload
from tests.results.report.reader import BASKETS, rule_set


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "rules"
    itemsets = fimdist.mine(BASKETS, min_count=8)
    rules = itemsets.rules(min_confidence=0.2, max_consequent=2, measures="all", out=folder)
    return rules, pq.read_table(folder).to_pylist()


def items_of(rule):
    return {*rule["antecedent"], *rule["consequent"]}


def test_the_saved_file_holds_every_row_and_number(read, stored):
    rules, rows = stored
    saved = {(*row["If"], "then", *row["Then"]): row for row in read(rules).saved()}
    assert len(saved) == len(rows) > 5000
    found = [saved[*row["antecedent"], "then", *row["consequent"]] for row in rows]
    for name, title, _, style, main in columns_of(rules.schema.names):
        ours, theirs = [row[title] for row in found], [row[name] for row in rows]
        assert ours == (theirs if main or style == "whole" else pytest.approx(theirs, rel=1e-5))


def test_filters_narrow_the_table_the_charts_and_the_saved_file_alike(read, stored):
    rules, rows = stored
    reader = read(rules)
    steps = [
        (reader.pick, "With all of these items", "tomatoes", lambda r: "tomatoes" in items_of(r)),
        (reader.pick, "If side", "basil", lambda r: "basil" in r["antecedent"]),
        (reader.pick, "Without", "milk", lambda r: "milk" not in items_of(r)),
        (reader.limit, "Transactions from", 10, lambda r: r["count"] >= 10),
        (reader.limit, "Confidence from", 28, lambda r: r["confidence"] >= 0.28),
        (reader.limit, "Lift from", 5, lambda r: r["lift"] >= 5),
        (reader.limit, "Size to", 4, lambda r: len(items_of(r)) <= 4),
        (reader.pick, "Then side", "garlic", lambda r: "garlic" in r["consequent"]),
    ]
    for act, field, value, passes in steps:
        act(field, value)
        before, rows = len(rows), list(filter(passes, rows))
        assert 0 < len(rows) < before
        assert reader.text("#status").startswith(f"{len(rows):,} of {len(rules):,} rules.")
    assert rule_set(reader.saved()) == rule_set(rows)
    assert sum(dot["rows"] for dot in reader.dots()) == len(rows)
    tally = Counter(item for row in rows for item in row["antecedent"])
    bars = reader.bars("#bars-antecedent")
    assert bars.items() <= tally.items()
    assert list(bars.values()) == sorted(tally.values(), reverse=True)[:8]
    reader.click("Clear filters")
    assert reader.text("#status") == f"{len(rules):,} rules."


def test_sorting_and_paging_reach_all_rows(read, stored):
    rules, rows = stored
    reader = read(rules)
    counts = [str(count) for count in sorted((row["count"] for row in rows), reverse=True)]
    reader.sort("Transactions")
    assert reader.column("Transactions") == counts[:25]
    reader.page.get_by_label("Last").click()
    assert reader.column("Transactions") == counts[(len(counts) - 1) // 25 * 25 :]
    reader.sort("Then")
    assert reader.items("td[data-title=Then]")[0][0] == min(row["consequent"][0] for row in rows)
    reader.page.get_by_label("All measures").check()
    reader.sort("Conviction")
    assert reader.column("Conviction")[0] == "∞"


def test_a_click_on_a_dot_a_bar_or_a_finding_shows_its_rules(read, stored):
    rules, rows = stored
    reader = read(rules)
    dot = max(reader.dots(), key=lambda dot: dot["x"])
    assert dot["x"] == max(row["count"] for row in rows)
    reader.page.mouse.click(*dot["at"])
    reader.page.get_by_text("In the chosen dot").wait_for()
    saved = reader.saved()
    assert len(saved) == dot["rows"]
    assert (dot["x"], dot["y"]) in {(row["Transactions"], row["Confidence"]) for row in saved}
    assert reader.items("#pointed")[0] in [row["If"] + row["Then"] for row in saved]

    item, count = next(iter(reader.bars("#bars-consequent").items()))
    reader.page.locator("#bars-consequent button").first.click()
    assert reader.text("#status").startswith(f"{count:,} of")
    assert count == sum(item in row["consequent"] for row in rows)

    reader.click("Explore these items")
    told = set(reader.items("#findings li")[0])
    assert rule_set(reader.saved()) == rule_set([row for row in rows if told <= items_of(row)])


def test_a_value_as_it_is_shown_keeps_its_row(read):
    baskets = [["a", "b"]] * 29 + [["a"]] * 71 + [["c", "d"]] * 2 + [["c"]]
    reader = read(fimdist.mine(baskets, min_count=1).rules(min_confidence=0))
    assert set(reader.column("Confidence")) == {"29.0%", "66.6%", "100.0%"}
    for shown, kept in [("29.0", 4), ("66.6", 3), ("100", 2)]:
        reader.limit("Confidence from", shown)
        assert len(reader.column("If")) == kept


def test_a_page_that_holds_only_some_rules_says_so(read, stored, monkeypatch):
    rules, rows = stored
    monkeypatch.setattr(best_rows, "LEADERS", 25)
    monkeypatch.setattr(payload, "_MOST_BYTES", 60_000)
    reader = read(rules)
    saved = reader.saved()
    assert f"holds {len(saved):,} of the {len(rows):,} rules" in reader.text("#partial")
    assert len(reader.page.locator("#data").text_content()) < 65_000
    assert set().union(*(row["If"] for row in saved)) == set().union(*map(items_of, rows))
    reader.sort("Transactions")
    top = sorted((row["count"] for row in rows), reverse=True)[:25]
    assert reader.column("Transactions") == list(map(str, top))
    reader.pick("With all of these items", "milk")
    with_milk = sum("milk" in items_of(row) for row in rows)
    assert "rules on this page" in reader.text("#status")
    assert f"milk is in {with_milk:,} rules of the full result" in reader.text("#status")


def test_a_million_rules_make_a_page_within_10_mb(read, tmp_path):
    rules = fimdist.mine([list(range(17)), [99]], min_count=1).rules()
    assert f"of the {len(rules):,} rules" in read(rules).text("#partial")
    assert len(rules) > 10**6
    assert (tmp_path / "report.html").stat().st_size < 10**7


def test_groceries(read, data):
    itemsets = fimdist.mine(data / "wild" / "groceries.csv", min_support="0.1%")
    reader = read(itemsets.rules(min_confidence=0.2))
    assert reader.text("#origin") == "21,633 rules from 9,835 transactions in groceries.csv."
    findings = reader.items("#findings li")
    assert findings[0] == ["root vegetables", "other vegetables"]
    assert len(set().union(*findings)) >= 10
    assert "few transactions" not in reader.text("#findings")
    reader.sort("Transactions")
    assert reader.column("Transactions")[0] == "736"
    for item, count in [("yogurt", "6,129"), ("white wine", "5")]:
        reader.pick("With all of these items", item)
        assert reader.text("#status").startswith(f"{count} of")
        reader.click("Clear filters")
    reader.pick("With all of these items", "ham")
    assert all("ham" in row["If"] + row["Then"] for row in reader.saved())
