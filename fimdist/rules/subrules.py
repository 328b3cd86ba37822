"""Judges a rule X => Y against its subrules: those with the same Y and a proper part of X.

Its *parents* are the subrules that lack one item of X. Parents are judged first, and a trie keeps
each rule that a wanted rule could grow from, with the highest confidence among it and its
subrules. So one look-up for each item gives the improvement, and Fisher's test of that item.
A rule with a parent that is not in the trie is not wanted either.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, list_at, n_rows, size, take
from fimdist.core.jit.arrays import Bytes, ConstFloat64s, ConstUInt32s, Float64s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.errors import TooLarge
from fimdist.rules.fisher import log_choose, log_fisher_p
from fimdist.rules.selection import Selection
from fimdist.rules.trie import NODE_BYTES, Trie, child, descend

# A rule with this many items on the left has more subrules than any search can visit.
LONGEST_ANTECEDENT = 64
# What the trie holds for each rule: its counts, and those of the most confident of its subrules.
_XY, _X, _BEST_XY, _BEST_X, _FIELDS = range(5)
RULE_BYTES = NODE_BYTES + 8 * _FIELDS
# A trie numbers its nodes in 32 bits.
_MOST_NODES = 1 << 30
# The bound on p is worked out by other steps than p itself, so it may be rounded differently.
_ROUNDING = 1e-3


class Criteria(NamedTuple):
    """What a rule must reach against its subrules. A bound that is not set is infinite."""

    transactions: int
    min_confidence: float
    min_improvement: float
    drop_redundant: bool
    must_improve: bool
    with_p: bool
    log_levels: ConstFloat64s  # by a rule's length: the largest p that is significant
    log_loosest: ConstFloat64s  # by length: the largest level of that length or a greater one

    @classmethod
    def of(cls, selection: Selection, transactions: int, distinct_items: int) -> "Criteria":
        levels = np.full(LONGEST_ANTECEDENT + 3, math.inf)
        if risk := selection.significance:
            levels[:] = -math.inf
            for length in range(2, min(distinct_items, LONGEST_ANTECEDENT + 1) + 1):
                tests = 2 ** (length - 1) * length * math.comb(distinct_items, length)
                levels[length] = math.log(risk.numerator) - math.log(risk.denominator * tests)
        return cls(
            transactions,
            float(selection.min_confidence or 0),
            -math.inf if selection.min_improvement is None else float(selection.min_improvement),
            selection.drop_redundant,
            selection.must_improve,
            "productive_p" in selection.measures,
            levels,
            np.maximum.accumulate(levels[::-1])[::-1].copy(),
        )

    def least_count(self) -> int:
        """No rarer rule is significant: its p is at least one over C(transactions, count)."""
        n, level = self.transactions, self.log_loosest[2] + _ROUNDING
        counts = range(1, n // 2 + 1)
        return 1 + bisect_left(counts, True, key=lambda xy: -log_choose(n, xy) <= level)


class RuleTrie(NamedTuple):
    """A rule's path is its consequent, a separator, then its antecedent."""

    trie: Trie
    counts: Int64s  # `_FIELDS` for each node; zero where no rule ends
    separator: int

    @classmethod
    def empty(cls, nodes: int, items: int) -> "RuleTrie":
        nodes = min(nodes, _MOST_NODES)
        return cls(Trie.empty(nodes), np.zeros(_FIELDS * nodes, np.int64), items)

    def with_slots_for(self, more: int) -> "RuleTrie":
        return self._replace(trie=self.trie.with_slots_for(more))


class Verdict(NamedTuple):
    wanted: bool
    can_grow: bool  # into a wanted rule
    improvement: float
    log_p: float
    best: tuple[int, int]  # the counts of the most confident of the rule and its subrules


def too_many_subrules() -> TooLarge:
    return TooLarge(
        "the rules for one consequent are too many to compare in memory; "
        "raise min_support or min_count, set max_length, or give more memory"
    )


def with_measures(
    rules: CodedRules, selection: Selection, improvement: Float64s, log_p: Float64s
) -> CodedRules:
    extras = (improvement.copy() if n == "improvement" else np.exp(log_p) for n in selection.extras)
    return rules._replace(extras=tuple(extras))


class Judge:
    """Takes the rules of some consequents, confident or not, by ascending length of antecedent."""

    def __init__(self, selection: Selection, criteria: Criteria, nodes: int, items: int) -> None:
        self._selection, self._criteria = selection, criteria
        self._kept = RuleTrie.empty(nodes, items)

    def wanted(self, rules: CodedRules) -> CodedRules:
        n = n_rows(rules)
        out = _Verdicts(np.zeros(n, np.uint8), np.zeros(n), np.zeros(n))
        self._kept = self._kept.with_slots_for(size(rules) + n)
        parents = np.empty(rules.antecedents.lengths().max(initial=0), np.uint32)
        if not _judge_rules(rules, self._kept, self._criteria, parents, out):
            raise too_many_subrules()
        rules = with_measures(rules, self._selection, out.improvement, out.log_p)
        return take(rules, out.wanted.view(bool))


class _Verdicts(NamedTuple):
    wanted: Bytes
    improvement: Float64s
    log_p: Float64s


@kernel
def _judge_rules(
    rules: CodedRules, kept: RuleTrie, criteria: Criteria, parents: UInt32s, out: _Verdicts
) -> bool:
    """False if the trie is full."""
    for rule in range(len(out.wanted)):
        left, right = list_at(rules.antecedents, rule), list_at(rules.consequents, rule)
        if not has_room(kept, len(right) + 2):
            return False
        xy, x, y = rules.counts[rule], rules.antecedent_counts[rule], rules.consequent_counts[rule]
        root = antecedent_root(kept, right, True)
        record(kept, root, (y, criteria.transactions), (0, 1))
        if _find_parents(kept.trie, root, left, parents):
            verdict = judge(kept, criteria, parents[: len(left)], (xy, x, y), True)
            out.wanted[rule], _, out.improvement[rule], out.log_p[rule], best = verdict
            if verdict.can_grow:
                node = descend(kept.trie, int(parents[len(left) - 1]), left[-1])
                record(kept, node, (xy, x), best)
    return True


@inline
def _find_parents(trie: Trie, node: int, items: ConstUInt32s, parents: UInt32s) -> bool:
    """Set parents[i] to the node of the items less the i-th, item by item. False if one lacks."""
    for depth, item in enumerate(items):
        if depth:
            node = child(trie, node, items[depth - 1])
        for at in range(depth):
            parents[at] = child(trie, int(parents[at]), item)
            node *= parents[at] != 0
        if not node:
            return False
        parents[depth] = node
    return True


@inline
def judge(
    kept: RuleTrie,
    criteria: Criteria,
    parents: UInt32s,
    counts: tuple[int, int, int],
    is_candidate: bool,
) -> Verdict:
    """`counts` are xy, x and y. A rule that is no candidate is only judged as a parent.
    A parent that has no counts yet is passed over.

    A *counterexample* holds X and not Y. An item that rules none out does not help in this rule
    or in any longer one. Nor can it rule out more of them in a longer one, which bounds its p.
    """
    (xy, x, y), length = counts, len(parents) + 1
    best, ruled_out = (0, 1), criteria.transactions
    for node in parents:
        parent = kept.counts[_FIELDS * np.int64(node) :]
        if parent[_X]:
            ruled_out = min(ruled_out, parent[_X] - parent[_XY] - (x - xy))
            best = _more_confident(best, (parent[_BEST_XY], parent[_BEST_X]))
    is_redundant = is_as_confident(best, (xy, x))
    improvement = _gain((xy, x), _more_confident(best, (y, criteria.transactions)))
    wanted = is_candidate and xy / x >= criteria.min_confidence
    wanted &= improvement >= criteria.min_improvement
    wanted &= not (criteria.drop_redundant and is_redundant)
    log_p = -math.inf
    for node in parents[: len(parents) * criteria.with_p]:
        parent = kept.counts[_FIELDS * np.int64(node) :]
        if wanted and parent[_X]:
            p = log_fisher_p(float(xy), float(x), float(parent[_XY]), float(parent[_X]))
            log_p = max(log_p, p)
            wanted = log_p <= criteria.log_levels[length]
    best = best if is_redundant else (xy, x)
    fewest = min(ruled_out, x - xy)  # a further item can rule out only what is left
    can_grow = length <= LONGEST_ANTECEDENT and (fewest > 0 or not criteria.must_improve)
    can_grow &= _gain((1, 1), best) >= criteria.min_improvement
    level = criteria.log_loosest[length + 1]
    if can_grow and level < math.inf:
        can_grow = -log_choose(float(xy + fewest), float(xy)) <= level + _ROUNDING
    return Verdict(wanted, can_grow, improvement, log_p, best)


@inline
def has_room(kept: RuleTrie, nodes: int) -> bool:
    return kept.trie.used[0] + nodes <= len(kept.trie.item)


@inline
def record(kept: RuleTrie, node: int, counts: tuple[int, int], best: tuple[int, int]) -> None:
    fields = kept.counts[_FIELDS * node :]
    fields[_XY], fields[_X] = counts
    fields[_BEST_XY], fields[_BEST_X] = best


@inline
def counts_at(kept: RuleTrie, node: int) -> tuple[int, int]:
    return kept.counts[_FIELDS * node + _XY], kept.counts[_FIELDS * node + _X]


@step
def antecedent_root(kept: RuleTrie, consequent: ConstUInt32s, add: bool) -> int:
    """The node below which the antecedents of this consequent lie, or 0."""
    node = 0
    for at in range(len(consequent) + 1):
        item = consequent[at] if at < len(consequent) else kept.separator
        node = descend(kept.trie, node, item) if add else child(kept.trie, node, item)
        if not node:
            break
    return node


@inline
def is_as_confident(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return _cross_difference(one, other) >= 0


@inline
def _more_confident(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    return one if is_as_confident(one, other) else other


@inline
def _gain(one: tuple[int, int], other: tuple[int, int]) -> float:
    """The difference of two confidences, rounded once: 3/5 - 1/2 is 0.1, not just under it."""
    return _cross_difference(one, other) / (float(one[1]) * float(other[1]))


@inline
def _cross_difference(one: tuple[int, int], other: tuple[int, int]) -> float:
    """ad - cb, for a/b and c/d. Floats give a large one, and wrapping integers a small one."""
    (a, b), (c, d) = one, other
    rough = float(a) * float(d) - float(c) * float(b)
    exact = np.int64(np.uint64(a) * np.uint64(d) - np.uint64(c) * np.uint64(b))
    return rough if abs(rough) > 2.0**62 else float(exact)
