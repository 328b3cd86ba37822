from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist import OptionError
from fimdist.options import Query, Resources


@pytest.mark.parametrize(
    "support",
    [0.07, "0.07", "7%", " 7 % ", "7e-2", Decimal("0.07"), Fraction(7, 100), np.float32(0.07)],
)
def test_support_is_the_decimal_that_was_typed(support):
    assert Query(min_support=support).threshold(100) == 7


@given(st.integers(1, 2**38), st.data())
def test_a_reported_support_keeps_its_own_count(transactions, data):
    count = data.draw(st.integers(1, transactions))
    support = count / transactions
    assert Query(min_support=support).threshold(transactions) == count
    if count < transactions:
        assert Query(min_support=np.nextafter(support, 2)).threshold(transactions) == count + 1


def test_five_sixths_of_six_is_five():
    assert {Query(min_support=s).threshold(6) for s in (5 / 6, "5/6", Fraction(5, 6))} == {5}


def test_support_and_count_must_both_hold():
    query = Query(min_support="2%", min_count=10)
    assert (query.threshold(100), query.threshold(1000)) == (10, 20)


def test_threshold_rounds_up_and_is_never_zero():
    assert Query(min_support=0.001).threshold(9835) == 10
    assert Query(min_support=1).threshold(9835) == 9835
    assert Query(min_support=0.5).threshold(0) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give min_support, min_count or top_k"),
        ({"min_support": 5}, 'min_count=5 or min_support="5%"'),
        ({"min_support": 2.5}, 'mean min_support="2.5%"'),
        ({"min_support": 500}, r"mean min_count=500\?"),
        ({"min_support": "500%"}, "at most 1, not 500%$"),
        ({"min_support": 0}, "above 0"),
        ({"min_support": float("nan")}, "must be a number"),
        ({"min_support": "0,5"}, "must be a number"),
        ({"min_support": True}, "must be a number"),
        ({"min_count": 0}, "at least 1"),
        ({"min_count": 0.5}, "whole number"),
        ({"min_count": True}, "whole number"),
        ({"top_k": "many"}, "whole number"),
        ({"top_k": 5, "target": "maximal"}, "defined by a threshold"),
        ({"min_count": 1, "target": "max"}, "all, closed, maximal"),
        ({"min_count": 1, "algorithm": "eclat"}, "afopt, afopt-classic, cofi"),
        ({"min_count": 1, "min_length": 3, "max_length": 2}, "above max_length"),
        ({"min_count": 1, "include": "tea", "exclude": ["tea"]}, "both include and exclude"),
    ],
)
def test_a_wrong_query_says_why(options, message):
    with pytest.raises(OptionError, match=message):
        Query(**options)


def test_one_label_is_not_split_into_letters():
    query = Query(min_count=1, include="tea", exclude=["jam", "jam", "oil"])
    assert (query.include, query.exclude) == (("tea",), ("jam", "oil"))


def test_the_same_question_in_other_words_has_the_same_record():
    one = Query(min_support=0.5, include=[1, 2], max_itemsets=10)
    other = Query(min_support="50%", include=["2", "1"], max_itemsets=1e6)
    assert one.as_record() == other.as_record() != Query(min_support=0.5).as_record()


@pytest.mark.parametrize(
    ("memory", "size"),
    [("512MB", 512_000_000), ("1.5 gb", 1_500_000_000), ("1GiB", 2**30), (1e9, 10**9)],
)
def test_memory_sizes(memory, size):
    assert Resources(memory=memory).memory == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "511MB"}, "at least"),
        ({"memory": 4}, "at least"),
        ({"memory": "plenty"}, "a size such as"),
        ({"workers": 0}, "at least 1"),
    ],
)
def test_wrong_resources_say_why(options, message):
    with pytest.raises(OptionError, match=message):
        Resources(**options)
