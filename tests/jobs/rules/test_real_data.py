"""Rules on real data. The first figures are those of R's arules 1.7.14 for the groceries data."""

from functools import partial

import pytest

import fimdist


@pytest.fixture(scope="module")
def itemsets(data):
    return fimdist.mine(data / "wild" / "groceries.csv", min_support=0.001)


@pytest.mark.parametrize(
    ("support", "confidence", "rules", "not_redundant"),
    [(0.001, 0.8, 410, 392), (0.001, 0.5, 5668, 5096), (0.006, 0.25, 463, 446)],
)
def test_numbers_of_rules(data, support, confidence, rules, not_redundant):
    itemsets = fimdist.mine(data / "wild" / "groceries.csv", min_support=support)
    assert len(itemsets.rules(min_confidence=confidence)) == rules
    assert len(itemsets.rules(min_confidence=confidence, drop_redundant=True)) == not_redundant


def test_longer_consequents(itemsets):
    assert len(itemsets.rules(min_confidence=0.8, max_consequent=None)) == 413


def test_rules_that_end_in_yogurt(itemsets):
    assert len(itemsets.rules(min_confidence=0.5, consequent="yogurt")) == 513


def test_the_highest_lift(itemsets):
    (rule,) = itemsets.rules(min_confidence=0.5, measures="all").head(1).to_pylist()
    assert rule["antecedent"] == ["Instant food products", "soda"]
    assert rule["consequent"] == ["hamburger meat"]
    figures = {
        "count": 12,
        "confidence": 0.6315789,
        "lift": 18.99565,
        "leverage": 0.001155900006,
        "conviction": 2.624039509,
        "jaccard": 0.03592814371,
        "kulczynski": 0.3341380975,
        "chi_squared": 212.0251002,
        "fisher_p": 6.116444666e-14,
    }
    assert {name: rule[name] for name in figures} == pytest.approx(figures, rel=1e-6, abs=0)


@pytest.mark.parametrize("from_data", [False, True])
def test_significant_and_improving_rules(data, from_data):
    path = data / "wild" / "groceries.csv"
    rules = partial(fimdist.mine_rules, path, min_count=10)
    rules = rules if from_data else fimdist.mine(path, min_count=10).rules
    assert len(rules(min_confidence=0)) == 40_943
    assert rules(min_confidence=0, significance=0.05).by_length == {2: 686, 3: 2}
    assert len(rules(min_confidence=0.5, min_improvement=0.1)) == 2903


def test_the_most_leverage(data):
    rules = fimdist.mine_rules(data / "wild" / "groceries.csv", top_k=100).to_arrow().to_pylist()
    sides = [(rule["antecedent"], rule["consequent"]) for rule in rules]
    other, root = ["other vegetables"], ["root vegetables"]
    assert sides[:2] == [(other, root), (root, other)]
    assert sides[99:] == [([*other, "tropical fruit"], root)]
    leverages = [rules[0]["leverage"], rules[99]["leverage"]]
    assert leverages == pytest.approx([0.0262914, 0.0083908], abs=1e-7)


@pytest.mark.parametrize("target", ["all", "closed", None])
def test_what_makes_a_mushroom_poisonous(data, target):
    table = fimdist.read(data / "wild" / "agaricus-lepiota.data", layout="table", header=False)
    rules = partial(fimdist.mine_rules, table, min_count=813)
    rules = fimdist.mine(table, min_count=813, target=target).rules if target else rules
    assert len(rules(min_confidence=1, consequent="1=p")) == 115_086
    few = rules(min_confidence=1, consequent="1=p", drop_redundant=True)
    assert len(few) == 133
    assert ["6=f"] in few.to_arrow()["antecedent"].to_pylist()  # a foul odour


def test_the_rules_of_chess_that_are_not_redundant(data):
    options = {"min_count": 1280, "min_confidence": 0.9, "drop_redundant": True}
    assert len(fimdist.mine_rules(data / "fimi" / "chess.dat.gz", **options)) == 42_900
