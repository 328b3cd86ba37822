"""A result past `max_itemsets` or the disk is refused before much of it is written."""

import math

import numpy as np
import pytest

import fimdist
from fimdist.jobs.mine import count_ahead
from fimdist.runtime import disk
from fimdist.store import room
from fimdist.store.parts import ItemsetWriter


def dense(items, rows=300):
    """Synthetic rows in which nearly every set of items occurs."""
    return np.random.default_rng(1).random((rows, items)) < 0.9


@pytest.fixture
def written(monkeypatch):
    """The number of itemsets in each batch that reaches a part."""
    sizes, add = [], ItemsetWriter.add

    def counting(self, families):
        sizes.append(int(np.ldexp(1.0, families.optional.astype(int)).sum()))
        add(self, families)

    monkeypatch.setattr(ItemsetWriter, "add", counting)
    return sizes


@pytest.mark.parametrize("out", [None, "result"])
def test_too_many_itemsets_are_counted_and_not_written(tmp_path, written, out):
    with pytest.raises(fimdist.RunError, match="more than 100,000,000 itemsets"):
        fimdist.mine(
            dense(28), min_count=1, max_itemsets=10**8, out=out and tmp_path / out, workers=1
        )
    assert out is None or sum(written) < 10**7


def test_a_result_that_the_disk_cannot_hold_is_refused(tmp_path, written, monkeypatch):
    for module in (disk, room):
        monkeypatch.setattr(module, "free_bytes", lambda place: 10**7)
    with pytest.raises(fimdist.RunError, match=r"the result needs about \d+"):
        fimdist.mine(dense(26), min_count=1, out=tmp_path / "result", workers=1)
    assert sum(written) < 10**7


@pytest.mark.parametrize("out", [None, "result"])
def test_postponed_tasks_lose_no_itemset(tmp_path, monkeypatch, out):
    def rows(itemsets):
        return sorted(zip(*itemsets.to_arrow().to_pydict().values(), strict=True))

    expected = fimdist.mine(dense(14), min_count=1)
    assert "count ahead" not in expected.run_report.seconds
    monkeypatch.setattr(count_ahead, "_FREE_OUTPUT_SHARE", 1e-5)
    monkeypatch.setattr(count_ahead, "_OUTPUT_PER_SEARCH", 0)
    monkeypatch.setattr("fimdist.engines.miner._WORK_PER_CALL", 2000)
    found = fimdist.mine(dense(14), min_count=1, out=out and tmp_path / out)
    assert found.run_report.seconds["count ahead"]
    assert found.by_length == {n: math.comb(14, n) for n in range(1, 15)}
    assert rows(found) == rows(expected)
