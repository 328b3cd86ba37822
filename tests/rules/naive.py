"""Rules and recommendations straight from their definitions."""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import pytest
from hypothesis import strategies as st

databases = st.lists(st.sets(st.sampled_from("abcdefg")).map(sorted), min_size=1, max_size=14)
databases = databases.filter(any)
# Repeated baskets give rules that are significant.
weighted_databases = st.lists(
    st.tuples(st.sets(st.sampled_from("abcdef")).map(sorted), st.sampled_from([1, 1, 2, 9, 20])),
    min_size=2,
    max_size=10,
).filter(lambda rows: any(basket for basket, _ in rows))


def repeated(weighted):
    return [basket for basket, times in weighted for _ in range(times)]


@st.composite
def selections(draw, **more):
    """Any mix of the options of `Itemsets.rules`, and of some `more`."""
    some_items = st.sets(st.sampled_from("abcz"), min_size=1, max_size=2).map(sorted)
    choices = {
        "min_confidence": st.sampled_from([0, Fraction(1, 2), Fraction(2, 3), 0.75, 1]),
        "min_lift": st.sampled_from([1, Fraction(4, 3)]),
        "min_improvement": st.sampled_from([0, Fraction(1, 10), Fraction(1, 4)]),
        "significance": st.sampled_from([0.05, 0.97]),
        "drop_redundant": st.just(True),
        "top_k": st.sampled_from([1, 3, 10, 1000]),
        "by": st.sampled_from(["lift", "confidence"]),
        "min_length": st.just(3),
        "max_length": st.integers(3, 4),
        "max_consequent": st.sampled_from([2, None]),
        "antecedent": some_items,
        "antecedent_from": st.sets(st.sampled_from("abcdez"), min_size=2).map(sorted),
        "consequent": some_items,
        "measures": st.sampled_from([["improvement"], ["productive_p", "cosine"]]),
    } | more
    # The options that prune the search are drawn more often than those that leave few rules.
    often = ["min_confidence", "top_k", "drop_redundant", "significance", "min_improvement"]
    names = draw(st.sets(st.sampled_from(often))) | draw(
        st.sets(st.sampled_from([*choices]), max_size=3)
    )
    options = {name: draw(choices[name]) for name in sorted(names)}
    if "max_consequent" in options:
        options.pop("significance", None)
        options["measures"] = [m for m in options.get("measures", ()) if m != "productive_p"]
    return options


class Rule(NamedTuple):
    antecedent: tuple
    consequent: tuple
    count: int
    antecedent_count: int
    consequent_count: int

    @property
    def confidence(self):
        return Fraction(self.count, self.antecedent_count)

    def lift(self, transactions):
        return self.confidence * transactions / self.consequent_count


def rules_of(table):
    """The rows of an Arrow table as `Rule`s."""
    columns = [table[name].to_pylist() for name in Rule._fields]
    return [Rule(tuple(x), tuple(y), *counts) for x, y, *counts in zip(*columns, strict=True)]


def counter(baskets):
    @cache
    def count(itemset):
        return sum(set(itemset) <= set(basket) for basket in baskets)

    return count


def all_rules(baskets, min_count):
    count = counter(baskets)
    for itemset in subsets(sorted({item for basket in baskets for item in basket})):
        if (joint := count(itemset)) >= min_count:
            for y in subsets(itemset):
                if x := tuple(item for item in itemset if item not in y):
                    yield Rule(x, y, joint, count(x), count(y))


def subsets(items):
    return (subset for n in range(1, len(items) + 1) for subset in combinations(items, n))


def gain(rule, count, least_length):
    """Over the most confident subrule with at least so many items on the left."""
    parts = [x for x in [(), *subsets(rule.antecedent)][:-1] if len(x) >= least_length]
    others = (Fraction(count(x + rule.consequent), count(x)) for x in parts)
    return rule.confidence - max(others, default=-1)


def productive_p(rule, count):
    def tail(rest):
        n, y, x = count(rest), count(rest + rule.consequent), rule.antecedent_count
        ways = sum(comb(y, k) * comb(n - y, x - k) for k in range(rule.count, min(x, y) + 1))
        return Fraction(ways, comb(n, x))

    return max(map(tail, combinations(rule.antecedent, len(rule.antecedent) - 1)))


def select(baskets, min_count, exclude=(), **options):
    """The rules that `Itemsets.rules` and `mine_rules` should give; for top-k, best first."""
    get, n, count = options.get, len(baskets), counter(baskets)
    n_items = len({item for basket in baskets for item in basket})
    min_confidence = get("min_confidence")
    if min_confidence is None:
        min_confidence = 0 if get("top_k") else 0.8

    def is_wanted(rule):
        left, right = set(rule.antecedent), set(rule.consequent)
        length = len(left | right)
        tests = 2 ** (length - 1) * length * comb(n_items, length)
        return (
            float(rule.confidence) >= float(min_confidence)
            and float(rule.lift(n)) >= float(get("min_lift") or 0)
            and len(right) <= (get("max_consequent", 1) or length)
            and get("min_length", 1) <= length <= (get("max_length") or length)
            and set(get("include", ())) <= left | right
            and not set(exclude) & (left | right)
            and left & set(get("antecedent") or left)
            and left <= set(get("antecedent_from") or left)
            and right & set(get("consequent") or right)
            and not (get("drop_redundant") and gain(rule, count, 1) <= 0)
            and (get("min_improvement") is None or gain(rule, count, 0) >= get("min_improvement"))
            and (
                not get("significance") or productive_p(rule, count) * tests <= get("significance")
            )
        )

    def rank(rule):
        leverage = n * rule.count - rule.antecedent_count * rule.consequent_count
        score = {"lift": rule.lift(n), "confidence": rule.confidence}.get(get("by"), leverage)
        left, right = rule.antecedent, rule.consequent
        return -score, -rule.count, len(left + right), len(left), left, right

    rules = filter(is_wanted, all_rules(baskets, min_count))
    return sorted(rules, key=rank)[: get("top_k")] if get("top_k") else sorted(rules)


def check(rules, baskets, min_count, **options):
    """Assert that a result has the right rows, with the right stored measures."""
    table, count = rules.to_arrow(), counter(baskets)
    found = rules_of(table)
    assert (found if options.get("top_k") else sorted(found)) == select(
        baskets, min_count, **options
    )
    assert rules.by_length == Counter(len(rule.antecedent + rule.consequent) for rule in found)
    if options.get("min_improvement") is not None or "improvement" in options.get("measures", ()):
        assert table["improvement"].to_pylist() == [float(gain(rule, count, 0)) for rule in found]
    if options.get("significance") or "productive_p" in options.get("measures", ()):
        right = [float(productive_p(rule, count)) for rule in found]
        assert table["productive_p"].to_pylist() == pytest.approx(right, rel=1e-9)


def strongest_first(rules, by):
    def key(rule):
        scores = [-rule.confidence, -rule.lift(1)][:: 1 if by == "confidence" else -1]
        sides = [(len(side), side) for side in (rule.antecedent, rule.consequent)]
        return scores, -rule.count, sides

    return sorted(rules, key=key)


def recommend(rules, basket, n, by):
    picks = {}
    for rule in strongest_first(rules, by):
        if set(rule.antecedent) <= set(basket):
            for item in rule.consequent:
                if item not in basket:
                    picks.setdefault(item, rule)
    return list(picks.items())[:n]
