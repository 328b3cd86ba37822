"""The engines against the oracle, with every representation forced and tasks made to split."""

import os
import random
import subprocess
import sys
from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimdist.engines.afopt_classic.engine import ClassicAfopt
from fimdist.engines.afopt_classic.paper_rule import Parameters
from fimdist.engines.database import projection
from fimdist.engines.search import state
from fimdist.engines.search.state import NO_LIMIT, Goal
from tests import oracle
from tests.engines.harness import ALGORITHMS, encode, mine
from tests.engines.watching import REPRESENTATIONS, names, watching
from tests.strategies import TARGETS, databases, length_limits

FORCED = (state.ADAPTIVE, state.ARRAYS, state.ROW_QUEUES, state.BUCKETS, state.BITMAPS)
ANY_LENGTH = {"min_length": 1, "max_length": None}


def check(baskets, min_count, target, limits=ANY_LENGTH, weights=None, **how):
    lengths = limits["min_length"], limits["max_length"] or NO_LIMIT
    outcome = mine(
        baskets, Goal(state.TARGETS[target], min_count, *lengths), weights=weights, **how
    )
    expected = oracle.mine(baskets, min_count, target=target, weights=weights, **limits)
    assert outcome.itemsets == expected
    if target == "all" or not how.get("sharded", True):
        assert outcome.by_length == Counter(map(len, expected))
    return outcome


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(max_examples=150)
@given(
    baskets=databases(),
    min_count=st.integers(1, 5),
    limits=length_limits(),
    forced=st.sampled_from(FORCED),
    parameters=st.builds(
        Parameters, st.integers(0, 4), st.integers(0, 3), st.just(1), st.just(0.8)
    ),
    memory=st.sampled_from([1 << 22, 20_000, 4000, 1500, 600]),
    work=st.sampled_from([NO_LIMIT, 1, 300, 3000]),
    weighted=st.booleans(),
    sharded=st.booleans(),
)
def test_agrees_with_the_oracle(algorithm, target, baskets, min_count, weighted, parameters, **how):
    weights = [1 + row * row % 7 for row in range(len(baskets))] if weighted else None
    with patch.object(ClassicAfopt, "parameters", parameters):
        check(baskets, min_count, target, weights=weights, algorithm=algorithm, **how)


def techniques(*args, **how):
    """Those that a search uses, whose answer is checked."""
    with watching() as seen:
        check(*args, **how)
    return names(seen)


def dense_rows(n):
    rng = random.Random(1)
    return [[item for item in range(11) if rng.random() < 0.55] for _ in range(n)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("forced", FORCED[1:])
def test_each_representation_on_many_dense_rows(target, forced):
    assert REPRESENTATIONS[forced] in techniques(dense_rows(1500), 40, target, forced=forced)


@pytest.mark.parametrize(("last_weight", "are_narrow"), [(2**16 - 1, True), (2**16, False)])
def test_row_queues_are_narrow_unless_some_block_has_a_heavy_row(last_weight, are_narrow):
    rng = random.Random(9)
    baskets = [rng.sample(range(300), 4) for _ in range(300)] + [[1, 2, 3]]
    with patch.object(projection, "BLOCK_CELLS", 100):
        used = techniques(baskets, 2, "all", weights=[1] * 300 + [last_weight])
    assert "row queues" in used and ("narrow rows" in used) == are_narrow


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_rows", [20, 1500], ids=["one word", "vectors"])
def test_the_last_branches_are_mined_breadth_first(n_rows, weighted):
    baskets = [[*row, 11] if 0 in row else row for row in dense_rows(n_rows)]  # a perfect extension
    how = {"weights": [4] * n_rows if weighted else None, "forced": state.BITMAPS}
    assert "breadth first" in techniques(baskets, 2 + n_rows // 40, "all", **how)


def test_a_max_length_that_prunes_keeps_the_search_depth_first():
    limits = {"min_length": 1, "max_length": 2}
    with watching() as seen:
        check(dense_rows(20), 2, "all", limits, forced=state.BITMAPS)
    assert "breadth first" not in names(seen, 1)


def test_equal_dense_rows_are_merged():
    baskets = dense_rows(40) * 50
    (block,) = encode(baskets, [1] * len(baskets), 1)[2]
    assert len(block) < sum(map(len, baskets)) / 20


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rows_that_do_not_fit_are_streamed_into_bitmaps(algorithm, target):
    used = techniques(dense_rows(1500), 40, target, algorithm=algorithm, memory=30_000)
    assert ("streamed bitmaps" in used) == (algorithm != "afopt-classic")


def test_whole_dense_rows_are_streamed_into_bitmaps_even_if_they_fit():
    assert "streamed bitmaps" in techniques(dense_rows(100), 10, "closed", sharded=False)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weighted", [False, True])
def test_many_short_rows_have_their_pairs_counted(target, weighted):
    rng = random.Random(3)
    baskets = [[0, *rng.sample(range(1, 200), rng.randint(1, 3))] for _ in range(4000)]
    weights = [rng.randint(1, 9) for _ in baskets] if weighted else None
    how = {"weights": weights, "forced": state.BITMAPS, "memory": 1 << 24}
    assert "pair table" in techniques(baskets, 3, target, **how)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("memory", [1 << 24, 600_000, 150_000])
def test_wide_bitmaps_are_compacted_for_a_rare_and_deep_pattern(target, weighted, memory):
    rng = random.Random(4)
    baskets = [[0, *rng.sample(range(1, 60), 2)] for _ in range(9000)]
    baskets += [[0, *rng.sample(range(50, 60), 8)] for _ in range(70)]
    rng.shuffle(baskets)
    weights = [rng.choice([1, 1, 1, 2, 7]) for _ in baskets] if weighted else None
    used = techniques(baskets, 8, target, weights=weights, forced=state.BITMAPS, memory=memory)
    assert "compaction" in used or memory < 1 << 24


@pytest.mark.parametrize("target", ["all", "maximal"])
def test_bitmaps_that_outgrow_the_cache_are_counted_in_blocks(target):
    """A row has a bit in about nine planes, so a few thousand make wide bitmaps."""
    rng = random.Random(5)
    baskets = [rng.sample(range(40), 10) for _ in range(25_000)]
    weights = [rng.randrange(1 << 18) for _ in baskets]
    goal = Goal(state.TARGETS[target], sum(weights) // 17)
    how = {"weights": weights, "memory": 1 << 25}
    with watching() as seen:
        found = mine(baskets, goal, forced=state.BITMAPS, **how).itemsets
    assert "pairs in blocks" in names(seen)
    assert len(found) > 100
    assert found == mine(baskets, goal, forced=state.ARRAYS, **how).itemsets  # the oracle is slow


def skewed_rows(n, n_items):
    rng = random.Random(7)
    return [[item for item in range(n_items) if rng.random() > 0.03 + item / 200] for _ in range(n)]


@pytest.mark.parametrize("target", ["all", "closed"])
@pytest.mark.parametrize("weight", [1, 3])
def test_rows_that_have_become_equal_are_reduced(target, weight):
    """Ten rarer items make the rows differ, until their branches are done."""
    rng = random.Random(9)
    baskets = [
        [i for i in range(24) if rng.random() < (0.97 if i < 14 else 0.42)] for _ in range(6000)
    ]
    goal = Goal(state.TARGETS[target], 2400 * weight)
    how = {"weights": [weight] * len(baskets), "memory": 1 << 24}
    with watching() as seen:
        found = mine(baskets, goal, forced=state.BITMAPS, **how).itemsets
    assert "reduction" in names(seen)
    assert found == mine(baskets, goal, forced=state.BUCKETS, **how).itemsets


@pytest.mark.parametrize(("target", "are_kept"), [("closed", False), ("maximal", True)])
def test_eliminated_items_that_cannot_close_an_itemset_are_dropped(target, are_kept):
    with watching() as seen:
        check(skewed_rows(400, 12), 300, target, forced=state.BITMAPS, sharded=False)
    assert "bitmaps" in names(seen, 2)
    assert ("eliminated columns" in names(seen, 2)) == are_kept


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rows_too_short_for_min_length_are_not_searched(algorithm, target):
    """The short rows share so many itemsets that searching them takes several tasks."""
    rng = random.Random(8)
    baskets = [rng.sample(range(40), 14) for _ in range(2000)] + [rng.sample(range(40), 16)]
    outcome = mine(baskets, Goal(state.TARGETS[target], 1, 16), algorithm=algorithm, work=10**7)
    assert (outcome.itemsets, outcome.tasks) == ({frozenset(baskets[-1]): 1}, 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_node_that_was_counted_without_short_rows_can_be_handed_back(algorithm):
    rng = random.Random(10)
    for _ in range(500):
        baskets = [rng.sample(range(9), rng.randint(1, 8)) for _ in range(rng.randint(3, 14))]
        limits = {"min_length": rng.randint(4, 7), "max_length": None}
        how = rng.choice([{"work": 1}, {"work": 300}, {"memory": 4000}])
        how |= {"algorithm": algorithm, "forced": rng.choice(FORCED[:2])}
        check(baskets, rng.randint(1, 2), rng.choice(TARGETS), limits, **how)


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_a_full_store_hands_its_subtree_back_to_be_checked_by_eliminated_items(target):
    used = techniques(dense_rows(100), 3, target, algorithm="afopt-classic", memory=40_000)
    assert used >= {"store", "eliminated items"}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("forced", FORCED)
def test_counts_past_32_bits(algorithm, forced):
    baskets = [[0, 1, 2, 3], [0, 1, 2], [1, 2, 3], [0, 3]] * 200
    check(baskets, 2**33, "all", weights=[2**27] * 800, forced=forced, algorithm=algorithm)


@pytest.mark.parametrize("limit", [{"memory": 1000}, {"work": 1}])
def test_a_task_hands_back_what_is_too_large_or_too_slow(limit):
    rng = random.Random(2)
    baskets = [rng.sample(range(12), 6) for _ in range(60)]
    assert check(baskets, 3, "closed", **limit).tasks > 5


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


def test_one_long_basket_among_many_row_queues_does_not_split_the_task():
    rng = random.Random(6)
    baskets = [rng.sample(range(3000), 4) for _ in range(4000)] + [list(range(1000))]
    assert mine(baskets, Goal(state.ALL, 3), memory=1 << 24).tasks == 1
