"""Top items are counted in the whole data, or the page says where."""

from pathlib import Path

import pytest

import fimdist

BASKETS = [["tea", "jam", "oat"]] * 2 + [["tea"]] * 5 + [["jam"]] * 3 + [["oat", "tea"]]
# Stored by release 0.1, from BASKETS with min_count=2 and include="oat". Never write it again.
VERSION_1 = Path(__file__).with_name("version-1-include")


@pytest.mark.parametrize("threshold", [{"min_count": 2}, {"top_k": 5}])
@pytest.mark.parametrize("include", ["oat", ["oat", "jam"]])
def test_include_does_not_change_an_items_count(threshold, include):
    itemsets = fimdist.mine(BASKETS, include=include, **threshold)
    catalog = itemsets.catalog
    counts = dict(zip(catalog.labels.to_pylist(), catalog.item_counts, strict=True))
    assert counts == {"tea": 8, "jam": 5, "oat": 3}
    assert (itemsets.summary.frequent_items, itemsets.summary.largest_item_count) == (3, 8)


def test_groceries_with_baking_powder(read, data):
    itemsets = fimdist.mine(data / "wild" / "groceries.csv", min_count=10, include="baking powder")
    reader = read(itemsets)
    assert reader.bars("#top-items")["whole milk"] == 2513
    assert reader.items("#conditions") == [["baking powder"]]


def test_version_1_counted_within_the_included_items_and_so_do_its_copies(read, tmp_path):
    fimdist.load(VERSION_1).write(tmp_path / "copy")
    for folder in (VERSION_1, tmp_path / "copy"):
        reader = read(fimdist.load(folder))
        assert reader.bars("#top-items") == {"oat": 3, "tea": 3, "jam": 2}
        assert "Counted only in the transactions that hold oat" in reader.text("#top-items")
        assert reader.text("#origin") == "4 combinations from 11 transactions."
