"""Small inputs that are easy to get wrong, and vast searches with few answers."""

import math

import pytest

import fimdist
from tests.oracle import as_dict

ALGORITHMS = pytest.mark.parametrize("algorithm", ["afopt", "afopt-classic", "cofi"])


def baskets(text):
    """ "ab*2 c" is the basket {a, b} twice, and {c}."""
    words = [word.partition("*") for word in text.split()]
    return [list(letters) for letters, _, times in words for _ in range(int(times or 1))]


def itemsets(text):
    return {frozenset(word.split(":")[0]): int(word.split(":")[1]) for word in text.split()}


@ALGORITHMS
@pytest.mark.parametrize(
    ("given", "options", "answer"),
    [
        ("ab*7 c*93", {"min_support": 0.07}, "a:7 b:7 ab:7 c:93"),
        ("p q r s", {"min_support": 0.25}, "p:1 q:1 r:1 s:1"),
        ("ab ac", {"min_count": 1, "target": "closed"}, "a:2 ab:1 ac:1"),
        ("aab a", {"min_count": 1}, "a:2 b:1 ab:1"),
        ("ab*2 ac*2 b c", {"min_count": 2, "target": "maximal"}, "ab:2 ac:2"),
        ("abc*2 ab d*2", {"min_count": 2, "target": "maximal"}, "abc:2 d:2"),
        ("abc*2 ab d*2", {"min_count": 2, "target": "closed", "max_length": 2}, "ab:3 d:2"),
        ("a b", {"min_support": 1.0}, ""),
        ("ab*2 a", {"min_count": 1, "include": ["z"]}, ""),
        ("ab*2 a", {"min_support": 0.5, "exclude": ["a"]}, "b:2"),
        ("ab*2 ac", {"min_count": 1, "include": ["b"]}, "b:2 ab:2"),
        ("dcba*2 e", {"top_k": 6}, "a:2 b:2 c:2 d:2 ab:2 ac:2"),
    ],
)
def test_small_cases(algorithm, given, options, answer):
    assert as_dict(fimdist.mine(baskets(given), algorithm=algorithm, **options)) == itemsets(answer)


@ALGORITHMS
def test_one_long_basket(algorithm):
    one, options = [list(range(30))], {"min_count": 1, "algorithm": algorithm}
    assert fimdist.count(one, target="maximal", **options) == {30: 1}
    assert len(fimdist.mine(one, max_length=2, **options)) == 465
    assert fimdist.count(one, **options) == {k: math.comb(30, k) for k in range(1, 31)}
    assert len(fimdist.mine([list(range(12))] * 2, min_count=2, algorithm=algorithm)) == 4095


@ALGORITHMS
@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_long_repeated_baskets(algorithm, target):
    rows = [list(range(2000)), list(range(1000, 3000))] * 5
    answer = {2000: 2} | ({1000: 1} if target == "closed" else {})
    assert fimdist.count(rows, min_count=3, target=target, algorithm=algorithm) == answer


@ALGORITHMS
def test_rows_that_each_lack_one_item(algorithm):
    rows = [[item for item in range(300) if item != lacking] for lacking in range(300)]
    options = {"algorithm": algorithm, "target": "maximal"}
    assert fimdist.count(rows, min_count=1, **options) == {299: 300}
    assert fimdist.count(rows * 2 + [list(range(300))], min_count=1, **options) == {300: 1}
    assert fimdist.count(rows[:60], min_count=2, **options) == {298: math.comb(60, 2)}


@pytest.mark.parametrize("algorithm", ["afopt", "cofi"])
def test_a_search_far_deeper_than_the_stack_keeps_its_pruning(algorithm):
    rows = [[item for item in range(1000) if item != lacking] for lacking in range(1000)]
    found = fimdist.mine(rows, min_count=1, target="maximal", algorithm=algorithm)
    assert found.summary.by_length == {999: 1000}
    assert found.run_report.tasks < 100


def test_a_label_named_as_a_number_and_as_text_is_one_label():
    assert as_dict(fimdist.mine([[1, 2]], min_count=1, include=[1, "1"])) == {
        frozenset([1]): 1,
        frozenset([1, 2]): 1,
    }


def test_a_deep_search_for_few_of_all_itemsets():
    rows = [[item for item in range(72) if item != lacking] for lacking in range(72)]
    assert fimdist.count(rows, min_count=2, min_length=70) == {70: math.comb(72, 2)}
    assert fimdist.count(rows, top_k=100) == {1: 72, 2: 28}


def test_counts_past_64_bits():
    assert sum(fimdist.count([list(range(200))], min_count=1).values()) == 2**200 - 1


def test_top_k_among_countless_ties():
    found = fimdist.mine([list(range(100))] * 2, top_k=3, min_length=50)
    assert as_dict(found) == {frozenset([*range(49), last]): 2 for last in (49, 50, 51)}


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([list(range(50))], {}),
        ([list(range(5000))], {}),
        ([list(set(range(40)) - {n}) for n in range(40)], {"max_itemsets": 9, "target": "closed"}),
        (baskets("ab ac bc"), {"max_itemsets": 5}),
        (baskets("ab ac bc"), {"max_itemsets": 2, "target": "maximal"}),
    ],
)
def test_too_many_itemsets_is_an_error_and_leaves_nothing(rows, options, tmp_path):
    with pytest.raises(fimdist.FimdistError, match="max_length"):
        fimdist.mine(rows, min_count=1, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
