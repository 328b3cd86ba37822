"""What a wrong or misspelt call is told."""

import inspect

import pytest

import fimdist
from fimdist.cli.main import run
from fimdist.core.nearest import did_you_mean, nearest
from fimdist.options import Query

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
    assert nearest(name, ["NONE", "POST", "DOT", "yogurt", "whole milk", 7] * 2) == found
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
            if not name.startswith("_") and name != "produce":
                with pytest.raises(fimdist.OptionError, match=rf"{name}\(\) has no option 'qq'"):
                    call(BASKETS, qq=1)


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"top_k": 9, "min_count": 2}, [3, 2, 2]),
        ({"top_k": 2, "min_support": 0.25}, [3, 2]),
        ({"top_k": 9, "min_support": 0.5, "target": "closed"}, [3, 2]),
        ({"top_k": 9, "min_count": 4}, []),
    ],
)
def test_top_k_takes_a_threshold_as_a_floor(options, counts):
    assert fimdist.mine(BASKETS, **options).head()["count"].to_pylist() == counts


def test_a_support_copied_from_the_screen_keeps_its_row():
    baskets = [["a"]] * 2 + [["b"]]
    shown = repr(fimdist.mine(baskets, min_count=2)).split()[-1]
    assert len(fimdist.mine(baskets, min_support=shown)) == 1


def test_a_support_copied_from_a_forecast_gives_its_count(tmp_path, capfd):
    (tmp_path / "baskets.csv").write_text("a,b,c\n" + "a,b\n" * 982)
    for step in fimdist.forecast(tmp_path / "baskets.csv").to_pylist():
        assert Query(min_support=step["min_support"]).threshold(983) == step["min_count"]
    assert run(["forecast", str(tmp_path / "baskets.csv")]) == 0
    steps = [line.split()[:2] for line in capfd.readouterr().out.splitlines()[1:]]
    assert steps[0] == ["90%", "885"]
    assert all(Query(min_support=share).threshold(983) == int(count) for share, count in steps)


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ({"exclude": "None"}, "'None' is not an item of the data; did you mean 'NONE'"),
        ({"exclude": "POST,DOT"}, "did you mean 'POST' or 'DOT'"),
        ({"include": ["tea", "jamm"]}, "did you mean 'jam'"),
    ],
)
def test_an_item_that_is_not_in_the_data_gets_a_remark(options, remark):
    with pytest.warns(fimdist.FimdistWarning, match=remark):
        fimdist.mine(BASKETS, min_count=2, **options)


def test_the_nearest_of_many_labels_is_found():
    baskets = [[f"item {n}" for n in range(5000)], ["Crème (fraîche) +"]]
    with pytest.warns(fimdist.FimdistWarning, match=r"did you mean 'Crème \(fraîche\) \+'"):
        fimdist.mine(baskets, min_count=2, exclude="crème (fraiche) +")


def test_a_result_remarks_on_the_items_that_it_lacks():
    itemsets = fimdist.mine(BASKETS, min_count=2)
    for side in ("antecedent", "consequent"):
        with pytest.warns(fimdist.FimdistWarning, match="'Tea' is not a frequent item.*'tea'"):
            itemsets.rules(**{side: "Tea"})
    with pytest.warns(fimdist.FimdistWarning, match="did you mean 'jam'"):
        assert not itemsets.rules().recommend(["jams"])


@pytest.mark.filterwarnings("error::fimdist.FimdistWarning")
def test_an_item_that_is_there_gets_none():
    fimdist.mine(BASKETS, min_count=2, include="tea", exclude="POST")
    fimdist.mine([[1, 2, 3]], min_count=1, exclude="2").rules(consequent=1).recommend([1, "1"])
