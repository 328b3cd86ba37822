"""Both engines against the oracle, with every representation forced and tasks made to split."""

import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimdist.engines.search import state
from fimdist.engines.search.state import NO_LIMIT, Goal
from tests import oracle
from tests.engines.harness import mine
from tests.strategies import TARGETS, databases, length_limits

REPRESENTATIONS = (
    state.ADAPTIVE,
    state.ARRAYS,
    state.PILES,
    state.TREE,
    state.BUCKETS,
    state.BITMAPS,
)
ALGORITHMS = ("afopt", "cofi")


def check(baskets, min_count, target, limits, weights=None, forced=None, **how):
    lengths = limits["min_length"], limits["max_length"] or NO_LIMIT
    goal = Goal(state.TARGETS[target], min_count, *lengths, **(forced or {}))
    outcome = mine(baskets, goal, weights=weights, **how)
    expected = oracle.mine(baskets, min_count, target=target, weights=weights, **limits)
    assert outcome.itemsets == expected
    if target == "all":
        assert outcome.by_length == Counter(map(len, expected))
    return outcome


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(max_examples=150)
@given(
    baskets=databases(),
    min_count=st.integers(1, 5),
    limits=length_limits(),
    forced=st.fixed_dictionaries(
        {"representation": st.sampled_from(REPRESENTATIONS), "always_store": st.booleans()}
    ),
    memory=st.sampled_from([1 << 22, 20_000, 4000, 1500, 600]),
    work=st.sampled_from([NO_LIMIT, 1, 300, 3000]),
    weighted=st.booleans(),
)
def test_agrees_with_the_oracle(algorithm, target, baskets, min_count, limits, weighted, **how):
    weights = [1 + row * row % 7 for row in range(len(baskets))] if weighted else None
    check(baskets, min_count, target, limits, weights, algorithm=algorithm, **how)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("representation", REPRESENTATIONS)
@pytest.mark.parametrize("memory", [1 << 22, 30_000])
def test_many_dense_rows_are_merged_and_streamed(target, representation, memory):
    rng = random.Random(1)
    baskets = [[item for item in range(11) if rng.random() < 0.55] for _ in range(1500)]
    limits = {"min_length": 1, "max_length": None}
    check(baskets, 40, target, limits, forced={"representation": representation}, memory=memory)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weighted", [False, True])
def test_many_short_rows_have_their_pairs_counted(target, weighted):
    rng = random.Random(3)
    baskets = [[0, *rng.sample(range(1, 90), rng.randint(1, 3))] for _ in range(12_000)]
    weights = [rng.randint(1, 9) for _ in baskets] if weighted else None
    limits, forced = {"min_length": 1, "max_length": None}, {"representation": state.BITMAPS}
    check(baskets, 4, target, limits, weights, forced, memory=1 << 24)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("memory", [1 << 24, 600_000, 150_000])
def test_wide_bitmaps_are_compacted_for_a_rare_and_deep_pattern(target, weighted, memory):
    rng = random.Random(4)
    baskets = [[0, *rng.sample(range(1, 60), 2)] for _ in range(9000)]
    baskets += [[0, *rng.sample(range(50, 60), 8)] for _ in range(70)]
    rng.shuffle(baskets)
    weights = [rng.choice([1, 1, 1, 2, 7]) for _ in baskets] if weighted else None
    limits = {"min_length": 1, "max_length": None}
    for representation in (state.BITMAPS, state.PILES):
        check(
            baskets, 8, target, limits, weights, {"representation": representation}, memory=memory
        )


@pytest.mark.parametrize("target", TARGETS)
def test_bitmaps_that_outgrow_the_cache_are_counted_in_stretches(target):
    """A row has a bit in about nine planes, so a few thousand make wide bitmaps."""
    rng = random.Random(5)
    baskets = [rng.sample(range(60), 3) + rng.sample(range(60, 64), 2) for _ in range(20_000)]
    weights = [rng.randrange(1 << 18) for _ in baskets]
    limits, forced = {"min_length": 1, "max_length": None}, {"representation": state.BITMAPS}
    check(baskets, 1 << 21, target, limits, weights, forced, memory=1 << 25)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_counts_past_32_bits(algorithm, representation):
    baskets = [[0, 1, 2, 3], [0, 1, 2], [1, 2, 3], [0, 3]] * 200
    limits, forced = {"min_length": 1, "max_length": None}, {"representation": representation}
    check(baskets, 2**33, "all", limits, [2**27] * 800, forced, algorithm=algorithm)


@pytest.mark.parametrize("limit", [{"memory": 1000}, {"work": 1}])
def test_a_task_hands_back_what_is_too_large_or_too_slow(limit):
    rng = random.Random(2)
    baskets = [rng.sample(range(12), 6) for _ in range(60)]
    assert check(baskets, 3, "closed", {"min_length": 1, "max_length": None}, **limit).tasks > 5


def test_rows_longer_than_a_vector_and_searches_deeper_than_the_stack():
    baskets = [list(range(end)) for end in range(1, 1200, 7)]
    found = mine(baskets, Goal(state.CLOSED, 1), memory=1 << 24).itemsets
    assert found == {frozenset(basket): len(baskets) - n for n, basket in enumerate(baskets)}


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="this is the run that it starts")
def test_with_bounds_checks_on_a_generic_cpu():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]


def test_one_long_basket_among_many_piles_does_not_split_the_task():
    rng = random.Random(6)
    baskets = [rng.sample(range(3000), 4) for _ in range(4000)] + [list(range(1000))]
    assert mine(baskets, Goal(state.ALL, 3), memory=1 << 24).tasks == 1
