"""Results that format version 2 stored open whole. They are of these synthetic orders:

May:  north 1 {tea 2, jam 3}, north 2 {tea 2, jam 3}, south 3 {tea 2}, south 4 {oat 1}
June: north 6 {tea 2.5, jam 3}, south 7 {jam 3}
"""

from pathlib import Path

import pytest

import fimdist

STORED = Path(__file__).parents[1] / "results" / "version-2"
ROWS = {
    "itemsets": (["items", "count"], [["A", 3], ["AB", 2], ["B", 2], ["C", 1]]),
    "rules": (["antecedent", "improvement"], [["A", pytest.approx(1 / 6)], ["B", 0.25]]),
    "evaluated": (["items", "count", "value"], [["A", 1, 2.5], ["AB", 1, 5.5], ["B", 2, 6]]),
    "comparison": (
        ["items", "count_before", "count_after", "value_before"],
        [["A", 3, 1, 6], ["AB", 2, 1, 10], ["B", 2, 2, 6]],
    ),
    "groups": (
        ["shop", "items", "support"],
        [
            *(["north", items, 1] for items in ("A", "AB", "B")),
            *(["south", items, 0.5] for items in ("A", "C")),
        ],
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_its_rows_and_names_open_and_survive_a_copy(name, tmp_path):
    columns, expected = ROWS[name]
    fimdist.load(STORED / name).write(tmp_path / "copy")
    for result in (fimdist.load(STORED / name), fimdist.load(tmp_path / "copy")):
        rows = (row.values() for row in result.to_arrow().select(columns).to_pylist())
        cells = [["".join(x) if isinstance(x, list) else x for x in row] for row in rows]
        assert sorted(cells) == expected
        assert result.names.items() >= {("A", "tea"), ("B", "jam")}


def test_it_says_how_it_was_made():
    summary = fimdist.load(STORED / "itemsets").summary
    assert (summary.transactions, summary.rows_left_out, summary.file_names) == (4, 1, ["may.csv"])
    steps = fimdist.load(STORED / "evaluated").history
    assert [step["step"] for step in steps] == ["evaluate", "filter"]
    assert fimdist.load(STORED / "rules").recommend(["B"])["item"].to_pylist() == ["A"]
