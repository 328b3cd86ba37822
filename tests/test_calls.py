"""What a wrong or misspelt call is told."""

import inspect

import pytest

import fimdist
from fimdist.core.nearest import did_you_mean, nearest

BASKETS = [["tea", "jam"], ["tea", "jam"], ["tea", "NONE"], ["POST", "DOT"]]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("None", ["NONE"]),
        ("POST,DOT", ["POST", "DOT"]),
        ("yoghurt", ["yogurt"]),
        ("milk", ["whole milk"]),
        ("xyz", []),
        ("", []),
    ],
)
def test_the_nearest_names(name, found):
    assert nearest(name, ["NONE", "POST", "DOT", "yogurt", "whole milk", 7]) == found
    assert bool(did_you_mean(name, found)) == bool(found)


def test_an_option_of_another_call_is_named_as_such():
    message = r"Itemsets.rules\(\) has no option 'min_support'; it is an option of mine\(\)"
    with pytest.raises(fimdist.OptionError, match=message):
        fimdist.mine(BASKETS, min_count=1).rules(min_support=0.1)


def test_a_misspelt_option_gets_the_nearest():
    with pytest.raises(TypeError, match=r"count\(\) has no option 'worker'.*'workers'"):
        fimdist.count(BASKETS, min_count=1, worker=1)


def test_every_public_call_refuses_an_unknown_keyword_by_name():
    itemsets = fimdist.mine(BASKETS, min_count=1)
    for owner in (fimdist, itemsets, itemsets.rules()):
        for name, call in inspect.getmembers(owner, inspect.isroutine):
            if not name.startswith("_"):
                with pytest.raises(fimdist.OptionError, match=rf"{name}\(\) has no option 'qq'"):
                    call(BASKETS, qq=1)
