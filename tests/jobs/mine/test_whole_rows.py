"""Closed itemsets need a merge only where tasks do not read whole rows."""

import random

import pytest

import fimdist
from fimdist.jobs.mine import whole_rows
from tests import oracle


@pytest.mark.parametrize(
    ("n_items", "few_cells", "is_merged"),
    [(200, 10**6, False), (200, 100, True), (12, 100, False)],
    ids=["small", "large and sparse", "large and dense"],
)
def test_the_merge_is_skipped(monkeypatch, n_items, few_cells, is_merged):
    monkeypatch.setattr(whole_rows, "_FEW_CELLS", few_cells)
    rng = random.Random(1)
    baskets = [rng.sample(range(n_items), 5) for _ in range(300)]
    found = fimdist.mine(baskets, min_count=2, target="closed")
    assert ("merge" in found.run_report.seconds) == is_merged
    assert oracle.as_dict(found) == oracle.mine(baskets, 2, target="closed")
