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
from fimdist.rules.index import RuleIndex
from fimdist.runtime.memory.budget import local_budget
from fimdist.store.rows.forms import RuleForm
from tests.rules import naive
from tests.rules.naive import rules_of

BUDGET = local_budget(Resources())
MEMORY = BUDGET.workers * BUDGET.task_bytes
rankings = st.sampled_from(["confidence", "lift"])
queries = st.lists(st.lists(st.sampled_from("abcdefgz"), max_size=6), min_size=1, max_size=5)


def picks_of(table):
    return list(zip(table["item"].to_pylist(), rules_of(table), strict=True))


@settings(max_examples=60)
@given(naive.databases, queries, st.integers(1, 8), rankings, st.booleans())
def test_recommendations_match_their_definition(database, baskets, n, by, in_turns):
    with (
        mock.patch.object(RuleForm, "batch_codes", 60),
        mock.patch.object(
            recommender, "INDEX_BYTES_PER_CODE", MEMORY // (100 if in_turns else 10**6)
        ),
    ):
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


def test_the_index_is_built_once():
    rules = fimdist.mine([["a", "b"]], min_count=1).rules()
    assert rules.recommend(["a"])["item"].to_pylist() == ["b"]
    with mock.patch.object(RuleIndex, "build", wraps=RuleIndex.build) as build:
        assert [rules.recommend([x])["item"][0].as_py() for x in "abab"] == list("baba")
    assert build.call_count == 1


def test_a_string_could_be_an_item_or_a_file(rules):
    with pytest.raises(OptionError, match="as a list"):
        rules.recommend("a")


def test_order_lines_are_refused(rules):
    lines = pa.table({"order": [1, 1], "sku": ["a", "b"]})
    with pytest.raises(OptionError, match="group the items"):
        rules.recommend(fimdist.read(lines, transaction="order", item="sku"))
