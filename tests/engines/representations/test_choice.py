"""The adaptive choice gives each shape of data the representation that is meant for it."""

import random

import pytest

from fimdist.engines.afopt_classic.engine import ClassicAfopt
from fimdist.engines.afopt_classic.paper_rule import Parameters
from fimdist.engines.search.state import ALL, CLOSED, MAXIMAL, Goal
from tests.engines.harness import mine
from tests.engines.watching import REPRESENTATIONS, names, watching


def random_rows(n_rows, n_items, length):
    rng = random.Random(1)
    return [rng.sample(range(n_items), length) for _ in range(n_rows)]


def representations(baskets, goal, **how):
    """Those of the first level and of the second."""
    with watching() as seen:
        mine(baskets, goal, memory=1 << 25, **how)
    return [names(seen, depth) & set(REPRESENTATIONS.values()) for depth in (0, 1)]


@pytest.mark.parametrize(
    ("shape", "min_count", "first", "second"),
    [
        pytest.param((3000, 10, 5), 30, "buckets", "buckets", id="few items"),
        pytest.param((3000, 40, 20), 400, "bitmaps", "bitmaps", id="dense"),
        pytest.param((3000, 300, 8), 3, "row queues", "bitmaps", id="sparse"),
        pytest.param((300, 400, 200), 100, "bitmaps", "bitmaps", id="long rows"),
    ],
)
def test_the_default(shape, min_count, first, second):
    top, below = representations(random_rows(*shape), Goal(ALL, min_count))
    assert top == {first}
    assert second in below


def test_dense_rows_start_as_arrays_for_maximal_itemsets():
    assert representations(random_rows(3000, 40, 20), Goal(MAXIMAL, 400))[0] == {"arrays"}


def test_a_sparse_conditional_database_of_many_items_gets_arrays():
    """Item 0 is rarer than the others, and meets each of them twice."""
    pairs = [[0, 1 + row % 3000, 1 + (7 * row + 1) % 3000] for row in range(3000)]
    weights = [1] * 3000 + [4000] * 3000
    baskets = pairs + [[item] for item in range(1, 3001)]
    assert representations(baskets, Goal(ALL, 2), weights=weights)[1] == {"arrays"}


@pytest.mark.parametrize("target", [ALL, CLOSED, MAXIMAL])
def test_the_papers_rule_mixes_all_three_in_sparse_data_and_uses_no_bitmaps(target):
    with watching() as seen:
        mine(random_rows(2000, 100, 5), Goal(target, 3), algorithm="afopt-classic")
    assert names(seen, 0) >= {"arrays", "AFOPT-tree", "buckets"}
    assert not names(seen) & {"bitmaps", "eliminated items"}
    assert ("store" in names(seen)) == (target != ALL)


@pytest.mark.parametrize(("length", "min_count"), [(12, 100), (6, 101)])
def test_the_papers_rule_has_no_arrays_for_common_items_or_a_high_threshold(length, min_count):
    rows, goal = random_rows(2000, 100, length), Goal(ALL, min_count)
    assert representations(rows, goal, algorithm="afopt-classic")[0] == {"AFOPT-tree", "buckets"}


def test_figure_2_of_the_afopt_paper(monkeypatch):
    """Of six items, two get buckets, two the tree and two arrays."""
    monkeypatch.setattr(ClassicAfopt, "parameters", Parameters(2, 2, 0.5, 0.6))
    with watching(most_nodes=1000) as seen:
        mine(random_rows(100, 6, 2), Goal(ALL, 2), algorithm="afopt-classic")
    assert names(seen, 0) == {"arrays", "AFOPT-tree", "buckets"}


@pytest.mark.parametrize("target", [ALL, CLOSED, MAXIMAL])
def test_cofi_starts_from_an_fp_tree(target):
    rows = random_rows(3000, 300, 8)
    assert representations(rows, Goal(target, 3), algorithm="cofi")[0] == {"FP-tree"}
