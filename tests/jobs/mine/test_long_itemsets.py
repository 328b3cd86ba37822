"""A large `min_length` at a low count, where shorter itemsets and ties are past counting."""

import heapq
import random
from itertools import combinations, islice

import pytest

import fimdist
from tests.oracle import as_dict


@pytest.mark.parametrize("k", [1, 10, 300])
def test_top_k_among_the_ties_of_many_long_baskets(k):
    rng = random.Random(1)
    baskets = [sorted(rng.sample(range(300), rng.randint(5, 45))) for _ in range(400)]
    members = (islice(combinations(basket, 30), k) for basket in baskets)
    smallest = islice(heapq.merge(*members), k)
    found = fimdist.mine(baskets, top_k=k, min_length=30)
    assert as_dict(found) == dict.fromkeys(map(frozenset, smallest), 1)


def test_top_k_of_retail(data):
    found = fimdist.mine(data / "fimi/retail.dat.gz", top_k=10, min_length=28)
    assert sorted(as_dict(found).values()) == [1] * 8 + [2] * 2
    assert found.summary.by_length == {28: 10}
