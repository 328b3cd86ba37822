"""A filtered result against mining again, and against filtering its rows by hand."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist import OptionError
from fimdist.cli.main import run
from tests.rules.naive import databases

pytestmark = pytest.mark.filterwarnings("ignore::fimdist.FimdistWarning")

BASKETS = [list("abc")] * 2 + [list("ab"), list("ad"), list("d"), list("bcd")]


def rows(result):
    return sorted(result.to_arrow().to_pylist(), key=str)


def items_of(baskets):
    return st.lists(st.sampled_from(sorted({x for b in baskets for x in b})), max_size=1)


@settings(max_examples=80)
@given(databases, st.data())
def test_a_filter_of_itemsets_equals_mining_again(baskets, data):
    mined, target = data.draw(
        st.sampled_from(
            [("all", t) for t in ("all", "closed", "maximal")]
            + [("closed", t) for t in ("closed", "maximal")]
        )
    )
    options = {
        "target": target,
        "min_count": data.draw(st.integers(1, 3)),
        "min_length": data.draw(st.integers(1, 2)),
        "max_length": data.draw(st.sampled_from([None, 2, 3])),
        "include": (include := data.draw(items_of(baskets))),
        "exclude": [x for x in data.draw(items_of(baskets)) if mined == "all" and x not in include],
    }
    filtered = fimdist.mine(baskets, min_count=1, target=mined).filter(**options)
    again = fimdist.mine(baskets, **options)
    assert rows(filtered) == rows(again)
    assert (filtered.by_length, filtered.min_count) == (again.by_length, again.min_count)
    assert filtered.options == again.options


@settings(max_examples=40)
@given(databases, st.data())
def test_a_filter_of_rules_equals_picking_rows(baskets, data):
    rules = fimdist.mine(baskets, min_count=1).rules(min_confidence=0, max_consequent=2)
    named = {
        n: data.draw(items_of(baskets)) for n in ("include", "exclude", "antecedent", "consequent")
    }

    def wanted(row):
        items = {*row["antecedent"], *row["consequent"]}
        sides = (not named[s] or named[s][0] in row[s] for s in ("antecedent", "consequent"))
        held = items >= {*named["include"]} and not items & {*named["exclude"]}
        return all(sides) and held and len(items) <= 3 and row["lift"] * row["count"] > 1

    filtered = rules.filter(where="lift * count > 1", max_length=3, **named)
    assert rows(filtered) == [row for row in rows(rules) if wanted(row)]
    assert len(filtered) == len(rows(filtered))


@pytest.mark.parametrize(
    ("mined", "wanted", "cause"),
    [
        ({"min_count": 2}, {"min_count": 1}, "start at a count of 2"),
        ({"target": "maximal"}, {"min_count": 2}, "depends on the threshold"),
        ({"target": "maximal"}, {"target": "closed"}, 'mined with target="maximal"'),
        ({"target": "closed"}, {"target": "all"}, 'mined with target="closed"'),
        ({"target": "closed"}, {"target": "maximal", "exclude": "a"}, "exclude"),
        ({"max_length": 2}, {"target": "closed"}, "max_length has left out"),
        ({"top_k": 5}, {"target": "closed"}, "top_k may have cut off"),
        ({}, {"consequent": "a"}, "needs the column consequent"),
        ({}, {"where": "items = 'a'"}, "items holds items"),
        ({}, {"where": "suport > 0.1"}, "did you mean 'support'"),
    ],
)
def test_what_cannot_be_derived_is_refused_with_the_cause(mined, wanted, cause):
    with pytest.raises(fimdist.FimdistError, match=cause):
        fimdist.mine(BASKETS, **{"min_count": 1} | mined).filter(**wanted)


def test_rules_need_every_subset():
    itemsets = fimdist.mine(BASKETS, min_count=1)
    again = fimdist.mine(BASKETS, min_count=2, exclude="d", max_length=2)
    assert rows(itemsets.filter(min_count=2, exclude="d", max_length=2).rules()) == rows(
        again.rules()
    )
    closed = itemsets.filter(target="closed")
    for lacking in (
        itemsets.filter(where="count < 3"),
        itemsets.filter(min_length=2),
        itemsets.filter(include="a"),
        closed.filter(exclude="c"),
    ):
        with pytest.raises(OptionError, match="counts of each itemset's subsets"):
            lacking.rules()
    with pytest.raises(OptionError, match="a filter with where"):
        itemsets.filter(where="count < 3").filter(target="closed")
    with pytest.raises(OptionError, match=r"start at min_confidence=0\.8"):
        itemsets.rules().filter(min_confidence=0.5)


def test_a_filtered_result_is_a_full_result(tmp_path, client):
    rules = fimdist.mine(BASKETS, min_count=1).rules(min_confidence=0.5, out=tmp_path / "all")
    kept = rules.filter(where="lift > 1", consequent="c", out=tmp_path / "kept", client=client)
    stored = fimdist.load(tmp_path / "kept")
    assert rows(stored) == rows(kept) == rows(pickle.loads(pickle.dumps(kept))) != []
    assert stored.history[0]["where"] == "lift > 1"
    assert stored.recommend(["b"])["item"].to_pylist() == ["c"]
    stored.report(tmp_path / "page.html")
    with pytest.raises(OptionError, match="overwrite"):
        rules.filter(where="lift > 2", consequent="c", out=tmp_path / "kept")


def test_real_closed_and_maximal_itemsets(data):
    mushroom = data / "fimi" / "mushroom.dat.gz"
    closed = fimdist.mine(mushroom, min_count=813).filter(target="closed", memory="512MB")
    assert (len(closed), len(closed.filter(target="maximal"))) == (4885, 547)


@settings(max_examples=40)
@given(databases, st.sampled_from(["all", "closed"]), st.integers(1, 3), st.data())
def test_count_of(baskets, target, min_count, data):
    itemsets = fimdist.mine(baskets, min_count=min_count, target=target)
    labels = sorted({x for basket in baskets for x in basket})
    for items in data.draw(st.lists(st.sets(st.sampled_from(labels), min_size=1), max_size=5)):
        count = sum(items <= set(basket) for basket in baskets)
        assert itemsets.count_of(items) == (count if count >= min_count else None)


@pytest.mark.parametrize(
    "mined",
    [
        {"target": "maximal"},
        {"max_length": 1},
        {"min_length": 3},
        {"include": "c"},
        {"exclude": "a"},
    ],
)
def test_count_of_never_calls_infrequent_what_was_only_left_out(mined):
    with pytest.raises(OptionError, match="cannot give the count"):
        fimdist.mine(BASKETS, min_count=1, **mined).count_of(["a", "b"])


def test_show_takes_the_filters_and_an_order(tmp_path, capsys):
    fimdist.mine(BASKETS, min_count=1).rules(min_confidence=0.5, out=(folder := tmp_path / "r"))
    show = ["show", str(folder), "--where", "lift > 1", "--include", "c", "--by", "confidence"]
    assert run([*show, "--max-length", "2"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["{c}", "{b}"], ["{b}", "{c}"]]
    for out in ("bags.xlsx", "bags.csv", "bags"):
        assert run([*show, "--out", str(tmp_path / out)]) == 0
    assert fimdist.load(tmp_path / "bags").history[0]["include"] == ["c"]


def test_a_threshold_below_any_that_was_applied_is_refused():
    itemsets = fimdist.mine(BASKETS, min_count=1)
    rules = itemsets.rules(min_confidence=0.1)
    for result, lower in [
        (fimdist.mine(BASKETS, top_k=99, min_count=2), {"min_count": 1}),
        (fimdist.mine_rules(BASKETS, top_k=99, min_support=0.3), {"min_count": 1}),
        (rules.filter(min_count=3), {"min_count": 2}),
        (rules.filter(min_lift=1.2), {"min_lift": 1}),
        (itemsets.evaluate(BASKETS).rules(min_confidence=0.9), {"min_confidence": 0.5}),
    ]:
        with pytest.raises(OptionError, match="are not among them"):
            result.filter(**lower)
    evaluated = itemsets.rules(min_confidence=1).evaluate(BASKETS)
    assert rows(evaluated.filter(min_confidence=0.5)) == rows(evaluated)
    assert len(fimdist.mine(BASKETS, top_k=2).filter(min_count=1)) == 2
