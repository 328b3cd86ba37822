"""Names, groups, evaluated results and comparisons."""

import numpy as np
import pyarrow as pa
import pytest

import fimdist
from fimdist.results.about.glossary import columns_of

NAMES = {"007": "Tea, green", "2": "Jam", "3": "Oats", "4": "Figs"}
MONTHS = {
    "June": [["007", "2"]] * 40 + [["007"]] * 10 + [["3", "4"]] * 50,
    "July": [["007", "2"]] * 10 + [["007"]] * 40 + [["2"]] * 30,
}
LINES = pa.Table.from_pylist(
    [
        {"month": month, "order": f"{month}{n}", "code": code, "name": NAMES[code], "price": 1.25}
        for month, baskets in MONTHS.items()
        for n, basket in enumerate(baskets)
        for code in basket
    ]
)


def orders(month=None, **options):
    where = month and f"month = '{month}'"
    columns = {"transaction": "order", "item": "code", "item_name": "name"}
    return fimdist.read(LINES, where=where, **columns, **options)


def assert_same_numbers(saved, table, *keys):
    names = [name for name in table.column_names if name not in keys]
    columns = [column for column in columns_of(names) if column.style != "items"]
    ours = np.array([[row[column.title] for column in columns] for row in saved], float)
    theirs = np.array([table[column.name].to_pylist() for column in columns], float).T
    np.testing.assert_allclose(ours[np.lexsort(ours.T)], theirs[np.lexsort(theirs.T)], rtol=1e-5)


def test_names_stand_beside_codes_and_either_finds_an_item(read):
    reader = read(fimdist.mine(orders("June"), min_count=5).rules(consequent="2"))
    assert reader.items("tbody tr") == [["Tea, green 007", "Jam 2"]]
    assert reader.items("#conditions") == [["Jam 2"]]
    assert "Only rows where month = 'June'" in reader.text("#conditions")
    reader.pick("If side", "green")
    reader.pick("With all", "007")
    (row,) = reader.saved()
    assert (row["If"], row["If (codes)"]) == (["Tea, green"], ["007"])


def test_an_evaluated_result_has_values_and_gaps(read):
    rules = fimdist.mine(orders("June"), min_count=5).rules()
    evaluated = rules.evaluate(orders("July", value="price"))
    reader = read(evaluated)
    assert reader.text("#origin") == "4 rules from 80 transactions."
    said = reader.text("#conditions")
    assert said.index("'June'") < said.index("That was on 100 transactions") < said.index("'July'")
    assert_same_numbers(reader.saved(), evaluated.to_arrow())
    reader.sort("Confidence")
    assert reader.column("Confidence") == ["25.0%", "20.0%", "\N{EN DASH}", "\N{EN DASH}"]
    assert reader.column("Value") == ["25.00", "25.00", "0.00", "0.00"]
    assert "2 rules" in reader.text("#unplaced")
    assert "Nothing stands out" in reader.text("#findings")


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({}, "went from 50.0% to 0%"),
        ({"min_confidence": 0.5}, "Tea, green 007 went from 100.0% to 25.0%"),
    ],
)
def test_a_comparison_tells_the_clearest_change(read, options, change):
    comparison = fimdist.compare(orders("June"), orders("July"), min_count=5, **options)
    reader = read(comparison)
    assert "100 transactions (before), against 80 transactions (after)" in reader.text("#origin")
    assert "After: only rows where month = 'July'" in reader.text("#conditions")
    assert change in reader.text("#findings li:first-child")
    assert_same_numbers(reader.saved(), comparison.to_arrow())


@pytest.mark.parametrize("width", [768, 1024, 1100])
def test_no_measure_is_out_of_sight_on_a_tablet(read, width):
    comparison = fimdist.compare(orders("June"), orders("July"), min_count=5, min_confidence=0.5)
    reader = read(comparison, viewport={"width": width, "height": 1000})
    assert not reader.overflows()
    assert "2 rules with an If side seen only before or only after" in reader.text("#unplaced")


def test_groups_have_their_own_shares_and_a_filter(read):
    groups = fimdist.mine(orders(group_by="month"), min_support="10%").rules(min_confidence=0.1)
    reader = read(groups)
    assert reader.text("#origin") == "6 rules from 180 transactions."
    assert "grouped by month" in reader.text("#conditions")
    assert reader.text("#findings li:first-child").startswith("In the group June, ")
    assert reader.bars("#top-items") == {"June": 100, "July": 80}
    assert_same_numbers(reader.saved(), groups.to_arrow(), "month")
    reader.pick("month", "July")
    assert reader.column("month") == ["July", "July"]
    assert reader.column("Support") == ["12.5%", "12.5%"]
    assert [row["Group: month"] for row in reader.saved()] == [["July"], ["July"]]
