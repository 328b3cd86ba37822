"""`normalize`, the remark on spellings, and the first transaction in the summary."""

import unicodedata
import warnings
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.errors import FimdistWarning
from fimdist.options import Query
from tests.jobs.test_answers import mine_in

SPELLINGS = [
    *("Milk", "milk", "MILK", "milk\xa0", "\uff4dilk", "oat milk", "Oat  Milk", "oat\tmilk"),
    *("caf\xe9", "cafe\u0301", "CAF\xc9", "cafe", "Stra\xdfe", "STRASSE", "οδός", "ΟΔΌΣ"),
]
SHOP = [["Milk", "tea"], ["Milk", "milk"], ["milk\xa0", "tea"], ["Milk"], ["jam"], ["JAM"]]


def rows(result):
    return {frozenset(row["items"]): row["count"] for row in result.to_arrow().to_pylist()}


def naive_merge(baskets):
    def name(label):
        return " ".join(unicodedata.normalize("NFKC", label).casefold().split())

    mentions = Counter(label for basket in baskets for label in basket)
    usual = {}
    for label in sorted(mentions, key=lambda label: (-mentions[label], label.encode())):
        usual.setdefault(name(label), label)
    return [[usual[name(label)] for label in basket] for basket in baskets]


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(SPELLINGS), max_size=4), min_size=1, max_size=12))
def test_names_are_merged_under_their_most_frequent_spelling(baskets):
    merged = fimdist.mine(fimdist.read(baskets, normalize=True), min_count=1)
    assert rows(merged) == rows(fimdist.mine(naive_merge(baskets), min_count=1))


def test_spellings_meet_when_labels_are_added_up_in_several_tasks():
    names = [f"item number {n}" for n in range(40_000)]
    baskets = [[name] for name in names] + [[name.upper()] for name in names[::40]] * 2
    found = mine_in(2_000_000, fimdist.read(baskets, normalize=True), Query(min_count=3))
    assert rows(found) == {frozenset([name.upper()]): 3 for name in names[::40]}


def test_order_lines_joined_cells_and_numbers():
    lines = pa.table({"order": [1, 1, 2], "sku": ["Tea;jam", "TEA", "Tea"]})
    source = fimdist.read(lines, transaction="order", item_sep=";", normalize=True)
    assert rows(fimdist.mine(source, min_count=2)) == {frozenset(["Tea"]): 2}
    assert len(fimdist.mine(fimdist.read([[1, 2]], normalize=True), min_count=1)) == 3


def test_named_items_and_those_of_a_result_match_in_any_spelling():
    source = fimdist.read(SHOP, normalize=True)
    result = fimdist.mine(source, min_count=2, exclude=["TEA", "Jam"])
    assert rows(result) == {frozenset(["Milk"]): 4}
    later = fimdist.read([["MILK"], ["MILK"], ["milk"]], normalize=True)
    assert rows(result.evaluate(later)) == {frozenset(["Milk"]): 3}
    both = fimdist.compare(source, later, min_count=3).to_arrow().to_pylist()
    assert [(row["count_before"], row["count_after"]) for row in both] == [(4, 3)]


def test_frequent_items_with_other_spellings_get_a_remark():
    with pytest.warns(FimdistWarning, match=r"'Milk', 'milk', 'milk\\xa0'\. Pass normalize"):
        fimdist.mine(SHOP, min_count=3)
    with warnings.catch_warnings(action="error", category=FimdistWarning):
        fimdist.mine(SHOP, min_count=6)
        fimdist.mine(fimdist.read(SHOP, normalize=True), min_count=1)


def test_the_summary_has_the_first_transaction_whatever_is_included(tmp_path):
    fimdist.mine([["b", "a", "b"], ["c"]], min_count=1, include=["c"], out=tmp_path / "r")
    assert fimdist.load(tmp_path / "r").summary.first_transaction == ["b", "a"]


@pytest.mark.parametrize("task_bytes", [None, 700_000])
def test_the_first_order_is_that_of_the_first_line(task_bytes):
    random = np.random.default_rng(1)
    orders, items = random.integers(0, 20_000, 100_000), random.integers(0, 900, 100_000)
    tables = pa.table({"order": orders, "sku": items}).to_reader(30_000)
    lines = fimdist.read(tables, transaction="order", item="sku")
    summary = mine_in(task_bytes, lines, Query(min_count=500)).summary
    assert summary.first_transaction == list(dict.fromkeys(items[orders == orders[0]].tolist()))
