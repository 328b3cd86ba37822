"""The counter of given itemsets, against a test of each itemset on each transaction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist.core.coded import Lists
from fimdist.engines.counting.counter import TransactionBlock, count, matches
from fimdist.engines.counting.elimination import Elimination
from fimdist.engines.counting.itemset_trie import build_tries

ITEMS = 24


def as_lists(rows):
    offsets = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    return Lists(offsets, np.array([item for row in rows for item in row], np.uint32))


def one_hot(rows, items):
    table = np.zeros((len(rows), items), np.int64)
    for at, row in enumerate(rows):
        table[at, row] = 1
    return table


def check(itemsets, baskets, weights, supports, *, max_nodes, max_cells, max_pairs, block_rows):
    """Returns the tries. The itemsets have no code for the last label of the baskets."""
    items = len(supports)
    codes = np.append(np.arange(items), -1)
    present, wanted = one_hot(baskets, items + 1), one_hot(itemsets, items + 1).T
    prices = np.random.default_rng(0).integers(-9, 99, present.shape).astype(float)
    holds = present.astype(float) @ wanted == wanted.sum(axis=0)
    blocks = []
    for start in range(0, len(baskets), block_rows):
        rows = baskets[start : start + block_rows]
        values = np.concatenate([prices[start + at, row] for at, row in enumerate(rows)])
        blocks.append(
            TransactionBlock(as_lists(rows), codes, weights[start : start + block_rows], values)
        )

    tries = list(build_tries(as_lists(itemsets), supports, max_nodes))
    counts, values = zip(*(count(trie, blocks, max_cells, True) for trie in tries), strict=True)
    assert np.array_equal(np.concatenate(counts), weights @ holds)
    plain = [count(trie, blocks, max_cells)[0] for trie in tries]  # Values would sort the rows.
    assert np.array_equal(np.concatenate(plain), weights @ holds)
    assert np.array_equal(np.concatenate(values), weights @ (holds * (prices @ wanted)))

    found = []
    for trie in tries:
        runs = [run for block in blocks for run in matches(trie, block, max_pairs)]
        assert all(len(run.codes) <= max_pairs or len(run.offsets) == 2 for run in runs)
        rows = [row for run in runs for row in np.split(run.codes, run.offsets[1:-1])]
        assert all((np.diff(row.astype(int)) > 0).all() for row in rows)
        found.append(one_hot(rows, len(trie.node_of)))
    assert np.array_equal(np.hstack(found), holds)
    return tries


@given(st.data())
def test_counts_values_and_matches(data):
    def sets(last, **sizes):
        return st.lists(st.integers(0, last), unique=True, **sizes)

    last = data.draw(st.sampled_from([3, 7, ITEMS - 1]))
    itemsets = data.draw(st.lists(sets(last, min_size=1, max_size=5), min_size=1, max_size=30))
    baskets = data.draw(st.lists(sets(last + 1), min_size=1, max_size=20))
    weight = st.sampled_from([1, 1, 2, 7, 2**31 - 1])
    weights = np.array([data.draw(weight) for _ in baskets])
    # Any supports must give the right answer; tiny ones make a branch of every item.
    supports = np.array([data.draw(st.sampled_from([0, 1e-6, 0.5, 1])) for _ in range(ITEMS)])
    limits = {
        name: data.draw(st.sampled_from([1, 6, 1000]))
        for name in ("max_nodes", "max_cells", "max_pairs", "block_rows")
    }
    check(itemsets, baskets, weights, supports, **limits)


@pytest.mark.parametrize(("supports", "branches"), [(1.0, 1), (1e-9, 4)])
def test_many_tiles_with_and_without_projection(supports, branches):
    rng = np.random.default_rng(1)
    baskets = [np.flatnonzero(row) for row in rng.random((45_000, 4)) < 0.9]
    itemsets = [[0], [0, 1], [2, 0], [0, 1, 2], [1, 0]]
    limits = {"max_nodes": 99, "max_cells": 10**6, "max_pairs": 10**6, "block_rows": 10**6}
    (trie,) = check(itemsets, baskets, rng.integers(1, 3, 45_000), np.full(3, supports), **limits)
    assert len(trie.branches.anchors) == branches


def test_long_itemsets_with_more_columns_than_a_tile_has_room_for():
    rng, items = np.random.default_rng(2), 9000
    itemsets = [rng.permutation(items), *(rng.permutation(items)[:n] for n in (1, 17, 1500))]
    baskets = [*itemsets, rng.permutation(items + 1), np.arange(1, items)]
    limits = {"max_nodes": 10**5, "max_cells": 10**6, "max_pairs": 99, "block_rows": 4}
    check(itemsets, baskets, np.ones(len(baskets), int), np.ones(items), **limits)


@pytest.mark.parametrize(("anchors", "sorts"), [(range(38, 40), False), (range(1, 40), True)])
def test_rows_are_sorted_only_where_branches_read_much_less_for_it(anchors, sorts):
    rng = np.random.default_rng(3)
    baskets = [rng.permutation(41)[: rng.integers(41)] for _ in range(300)]
    pairs = [[anchor, other] for anchor in anchors for other in range(anchor)]
    supports = np.linspace(0.3, 0.2, 40)
    (trie,) = build_tries(as_lists(pairs * 200), supports, 10**6)
    assert (trie.sorts, trie.has_unanchored) == (sorts, False)
    block = TransactionBlock(as_lists(baskets), np.append(np.arange(40), -1), np.ones(300, int))
    right = (one_hot(baskets, 41) @ one_hot(pairs, 41).T == 2).sum(axis=0)
    assert np.array_equal(count(trie, [block], 500)[0], np.tile(right, 200))


@pytest.mark.parametrize("max_pairs", [10**4, 10**6])
def test_dense_matches_are_found_by_elimination(max_pairs, monkeypatch):
    rng, made = np.random.default_rng(4), []
    monkeypatch.setattr(Elimination, "of", lambda *a, of=Elimination.of: made.append(1) or of(*a))
    baskets = [np.flatnonzero(row) for row in rng.random((200, 13)) < rng.random((200, 1)) ** 0.3]
    itemsets = [rng.permutation(12)[: rng.integers(1, 5)] for _ in range(700)]
    supports, weights = rng.choice([1e-6, 0.9], 12), np.ones(200, int)
    limits = {"max_nodes": 9999, "max_cells": 9999, "max_pairs": max_pairs, "block_rows": 150}
    check(itemsets, baskets, weights, supports, **limits)
    assert made
