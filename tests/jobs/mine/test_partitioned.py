"""Mining a partition at a time gives the itemsets that mining all the transactions does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.jobs.encode import count
from fimdist.jobs.mine import driver, partitioned
from tests.oracle import frequent
from tests.rules.naive import databases


@pytest.fixture
def partitions(monkeypatch):
    """Blocks of a few rows, in three partitions."""
    monkeypatch.setattr(count, "_MOST_ITEMS", 8)
    monkeypatch.setattr(partitioned, "_ITEMS_PER_ITEMSET", 1e-6)
    monkeypatch.setattr(driver, "count_partitions", lambda *args: 1 if is_in_task(args[-1]) else 3)


def is_in_task(run):
    return run.storage.folder.name.startswith("task-")


def counts(itemsets):
    rows = itemsets.to_arrow().to_pylist()
    assert len(rows) == len(itemsets)
    return {frozenset(row["items"]): row["count"] for row in rows}


@settings(max_examples=40)
@given(databases, st.integers(1, 7), st.sampled_from([0, 1]), st.integers(1, 2), st.booleans())
def test_against_the_oracle(partitions, monkeypatch, baskets, least, deviations, length, tight):
    monkeypatch.setattr(partitioned, "_DEVIATIONS", deviations)
    monkeypatch.setattr(partitioned, "_MEMORY_PER_SPILLED_BYTE", 10**7 if tight else 1)
    monkeypatch.setattr(partitioned, "_count_buckets", lambda *_: 2)
    options = {"min_count": least, "min_length": length, "max_length": 4, "exclude": baskets[0][:1]}
    kept = [set(basket) - set(options["exclude"]) for basket in baskets]
    expected = {s: n for s, n in frequent(kept, least).items() if length <= len(s) <= 4}
    assert counts(fimdist.mine(baskets, **options)) == expected
    assert sum(fimdist.count(baskets, **options).values()) == len(expected)


def seasons():
    """Synthetic baskets. One pair is frequent in the first few alone, and one falls just short."""
    rows = np.random.default_rng(1).integers(0, 12, (3000, 4)).tolist()
    return [[50, 51]] * 90 + [[60, 61]] * 89 + rows + [[60], [61]]


def test_what_only_some_partitions_find_is_counted_again(partitions, monkeypatch, tmp_path):
    monkeypatch.setattr(count, "_MOST_ITEMS", 1000)
    found = fimdist.mine(seasons(), min_count=90, out=tmp_path / "result")
    assert {"add up", "recount"} <= found.run_report.seconds.keys()
    assert counts(found) == frequent(seasons(), 90)


def test_a_partition_that_explodes_gives_way_to_projecting(partitions, monkeypatch):
    monkeypatch.setattr(count, "_MOST_ITEMS", 1000)
    monkeypatch.setattr(partitioned, "_ITEMS_PER_ITEMSET", 1)
    baskets = [list(range(100, 130))] * 20 + seasons()
    baskets += [[item] for item in range(100, 130)] * 70
    found = fimdist.mine(baskets, min_count=90)
    assert "add up" not in found.run_report.seconds and "project" in found.run_report.seconds
    assert counts(found) == frequent(seasons(), 90) | {frozenset([n]): 90 for n in range(100, 130)}
