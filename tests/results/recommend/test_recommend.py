from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.errors import OptionError
from fimdist.options import Resources
from fimdist.results.recommend import recommender
from fimdist.rules import index
from fimdist.rules.index import RuleIndex
from fimdist.runtime.memory.budget import local_budget
from fimdist.store.rows.forms import RuleForm
from tests.rules import naive
from tests.rules.naive import rules_of

BUDGET = local_budget(Resources())
MEMORY = BUDGET.workers * BUDGET.task_bytes
rankings = st.sampled_from(["confidence", "lift"])
common = st.sampled_from([0, 0.5, 2])  # all, some or none of the items get branches of their own
queries = st.lists(st.lists(st.sampled_from("abcdefgz"), max_size=6), min_size=1, max_size=5)


@contextmanager
def indexed(in_turns, common):
    bytes_per_code = MEMORY // (100 if in_turns else 10**6)
    with (
        mock.patch.object(RuleForm, "batch_codes", 60),
        mock.patch.object(recommender, "INDEX_BYTES_PER_CODE", bytes_per_code),
        mock.patch.object(index, "_COMMON", common),
    ):
        yield


def picks_of(table):
    return list(zip(table["item"].to_pylist(), rules_of(table), strict=True))


@settings(max_examples=60)
@given(naive.databases, queries, st.integers(1, 8), rankings, st.booleans(), common)
def test_recommendations_match_their_definition(database, baskets, n, by, in_turns, common):
    with indexed(in_turns, common):
        rules = fimdist.mine(database, min_count=1).rules(min_confidence=0.3, max_consequent=2)
        alone = rules.recommend(baskets[0], n=n, by=by)
        together = rules.recommend(baskets, n=n, by=by)
    right = [naive.recommend(rules_of(rules.to_arrow()), basket, n, by) for basket in baskets]
    assert picks_of(alone) == right[0]
    assert picks_of(together) == [pick for picks in right for pick in picks]
    assert together["basket"].to_pylist() == [row for row, picks in enumerate(right) for _ in picks]


@settings(max_examples=25)
@given(naive.databases, st.integers(0, 30), rankings)
def test_head_gives_the_strongest_rules(database, n, by):
    with mock.patch.object(RuleForm, "batch_codes", 100):
        rules = fimdist.mine(database, min_count=1).rules(min_confidence=0, max_consequent=2)
    right = naive.strongest_first(rules_of(rules.to_arrow()), by)[:n]
    assert rules_of(rules.head(n, by=by)) == right


@pytest.fixture(scope="module")
def rules():
    return fimdist.mine([["a", "c"], ["b", "c"], ["c"]], min_count=1).rules()


def test_an_item_that_two_rules_suggest_comes_once(rules):
    assert rules.recommend(["a", "b"])["item"].to_pylist() == ["c"]


@pytest.mark.parametrize(
    "basket",
    [
        ("a", "new"),
        {"a"},
        np.array(["a"]),
        pd.Series(["a"]),
        pa.array(["a"]),
        pl.Series(["a"]),
    ],
)
def test_forms_of_one_basket(rules, basket):
    picks = rules.recommend(basket)
    assert picks.column_names == ["item", *rules.schema.names]
    assert picks["item"].to_pylist() == ["c"]


BASKETS = [["c"], [], ["b", "new", "b"]]


@pytest.mark.parametrize(
    "baskets",
    [
        BASKETS,
        pa.array(BASKETS),
        pd.Series(BASKETS),
        pl.DataFrame({"items": BASKETS}),
        pd.DataFrame({"b": [False, False, True], "c": [True, False, False]}),
    ],
)
def test_forms_of_many_baskets(rules, baskets):
    picks = rules.recommend(baskets).select(["basket", "item"])
    assert picks.to_pylist() == [{"basket": 2, "item": "c"}]


def test_baskets_from_a_file_keep_their_numbers_on_a_cluster(client, tmp_path):
    rules = fimdist.mine([[1, 2], [2]], min_count=1).rules()
    for name in "ab":
        (tmp_path / f"{name}.dat").write_text("2 3\n1 3\n" * 3)
    picks = rules.recommend(fimdist.read(tmp_path / "*.dat"), client=client, work_dir=tmp_path)
    assert picks["basket"].to_pylist() == [1, 3, 5, 7, 9, 11]
    assert set(picks["item"].to_pylist()) == {2}


def test_nothing_to_recommend(rules):
    assert rules.recommend([]).num_rows == rules.recommend(["new"]).num_rows == 0
    no_rules = fimdist.mine([["a"], ["b"]], min_count=2).rules()
    assert no_rules.recommend([["a"]]).num_rows == 0
    no_baskets = rules.recommend(pa.array([], pa.list_(pa.string())))
    assert no_baskets == rules.recommend([["new"]])


def test_items_that_share_a_bit_of_a_signature_stay_apart():
    database = [[0, 1, 70]] * 20 + [[1]] * 30 + [[0]] * 40 + [[item] for item in range(2, 70)]
    rules = fimdist.mine(database, min_count=1).rules(min_confidence=0.9)
    assert rules.recommend([[1, 64], [1, 0]]).select(["basket", "item"]).to_pylist() == [
        {"basket": 1, "item": 70}
    ]


def test_the_index_is_built_once():
    rules = fimdist.mine([["a", "b"]], min_count=1).rules()
    assert rules.recommend(["a"])["item"].to_pylist() == ["b"]
    with mock.patch.object(RuleIndex, "build", wraps=RuleIndex.build) as build:
        assert [rules.recommend([x])["item"][0].as_py() for x in "abab"] == list("baba")
    assert build.call_count == 1


def test_only_the_first_unknown_items_get_a_remark():
    rules = fimdist.mine([["tea", "jam"]], min_count=1).rules(min_confidence=1)
    with pytest.warns(fimdist.FimdistWarning) as remarks:
        assert all(len(rules.recommend(["tea", f"new {n}"])) == 1 for n in range(30))
    assert len(remarks) == 10


def test_a_string_could_be_an_item_or_a_file(rules):
    with pytest.raises(OptionError, match="as a list"):
        rules.recommend("a")


def test_order_lines_come_back_by_their_key(rules):
    lines = pa.table({"order": ["x", "y", "z", "y"], "day": [1, 1, 2, 1], "sku": [*"abac"]})
    picks = rules.recommend(fimdist.read(lines, transaction="order", item="sku"))
    assert sorted(picks["basket"].to_pylist()) == ["x", "z"]
    picks = rules.recommend(fimdist.read(lines[:2], transaction=["day", "order"], item="sku"))
    assert {"day": 1, "order": "x"} in picks["basket"].to_pylist()


def by_popularity(database):
    counts = Counter(item for basket in database for item in basket)
    return sorted(counts, key=lambda item: (-counts[item], item))


@settings(max_examples=25)
@given(naive.databases, queries, st.integers(1, 8))
def test_a_short_list_is_filled_with_the_most_frequent_items(database, baskets, n):
    rules = fimdist.mine(database, min_count=1).rules(min_confidence=0.7, measures="improvement")
    found, count, right = rules_of(rules.to_arrow()), naive.counter(database), []
    for row, basket in enumerate(baskets):
        picks = naive.recommend(found, basket, n, "confidence")
        for item in by_popularity(database):
            if item not in (*basket, *dict(picks)):
                y = count((item,))
                picks.append((item, naive.Rule((), (item,), y, len(database), y)))
        right += [(row, pick) for pick in picks[:n]]
    table = rules.recommend(baskets, n=n, fill="popular")
    assert list(zip(table["basket"].to_pylist(), picks_of(table), strict=True)) == right
    alone = rules.recommend(baskets[0], n=n, fill="popular")
    assert picks_of(alone) == [pick for row, pick in right if row == 0]


@pytest.mark.filterwarnings("ignore:All counts are 0")
@settings(max_examples=40)
@given(naive.databases, queries, st.integers(1, 4), rankings, st.booleans(), common)
def test_the_score_hides_each_item_in_turn(database, baskets, n, by, in_turns, common):
    weights = range(1, len(baskets) + 1)
    source = pa.table({"items": pa.array(baskets, pa.list_(pa.string())), "times": weights})
    with indexed(in_turns, common):
        rules = fimdist.mine(database, min_count=1).rules(min_confidence=0.3, max_consequent=2)
        score = rules.score(fimdist.read(source, item="items", weight="times"), n=n, by=by)
    found, trials, hits, popular_hits = rules_of(rules.to_arrow()), 0, 0, 0
    for basket, weight in zip(map(set, baskets), weights, strict=True):
        for hidden in basket if len(basket) > 1 else ():
            rest = basket - {hidden}
            popular = [item for item in by_popularity(database) if item not in rest]
            trials += weight
            hits += weight * (hidden in dict(naive.recommend(found, rest, n, by)))
            popular_hits += weight * (hidden in popular[:n])
    assert score == {
        "trials": trials,
        "hit_rate": hits / trials if trials else None,
        "popular_hit_rate": popular_hits / trials if trials else None,
    }


def test_one_basket_is_spelled_as_the_rules_are():
    baskets = fimdist.read([["Tea", "Jam"], ["Tea", "jam"], ["tea", "Jam"]], normalize=True)
    rules = fimdist.mine_rules(baskets, min_count=2)
    assert rules.recommend(["TEA "])["item"].to_pylist() == ["Jam"]
    assert not len(rules.recommend(["tea", "JAM"])) and not len(rules.recommend([]))
