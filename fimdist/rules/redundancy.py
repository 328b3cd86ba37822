"""Drops a rule when one with the same consequent and a smaller antecedent is at least as confident.

If such a witness exists, so does one that is not redundant itself. So rules come by ascending
antecedent length, each is looked up in a trie of the rules kept so far, and only those kept join
it. A rule's path in the trie is its consequent, a separator, then its antecedent.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, list_at, size, take
from fimdist.core.jit.arrays import Bytes, ConstUInt32s, Int64s
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.rules.trie import NODE_BYTES, Trie, Walk, child, descend, mark, push_children

WITNESS_BYTES = NODE_BYTES + 2 * 8
_REDUNDANT, _KEPT, _UNDECIDED = range(3)


class _Witnesses(NamedTuple):
    trie: Trie
    counts: Int64s  # of the rule that ends at each node; 0 where none does
    antecedent_counts: Int64s
    separator: int


class Sieve:
    """One pass over rules. Once its trie is full it can still drop rules, but keep no more."""

    def __init__(self, nodes: int, items: int) -> None:
        trie = Trie.empty(nodes)
        counts, antecedent_counts = np.zeros((2, nodes), np.int64)
        self._witnesses = _Witnesses(trie, counts, antecedent_counts, items)
        self._walk = Walk.over(trie, items)
        self._full = False

    def sift(self, rules: CodedRules) -> tuple[CodedRules, CodedRules]:
        """The rules that are kept, and those that are left for another pass."""
        verdicts = np.empty(len(rules.counts), np.uint8)
        trie = self._witnesses.trie.with_slots_for(size(rules) + len(verdicts))
        self._witnesses = self._witnesses._replace(trie=trie)
        self._full = _sift(rules, self._witnesses, self._walk, self._full, verdicts)
        return take(rules, verdicts == _KEPT), take(rules, verdicts == _UNDECIDED)


@kernel
def _sift(rules: CodedRules, witnesses: _Witnesses, walk: Walk, full: bool, out: Bytes) -> bool:
    trie = witnesses.trie
    for rule in range(len(out)):
        left, right = list_at(rules.antecedents, rule), list_at(rules.consequents, rule)
        count, of = rules.counts[rule], rules.antecedent_counts[rule]
        full |= trie.used[0] + len(left) + len(right) + 1 > len(trie.item)
        node = _antecedent_root(witnesses, right, not full)
        mark(walk, left, True)
        redundant = node != 0 and _has_witness(witnesses, node, left, walk, (count, of))
        mark(walk, left, False)
        out[rule] = _REDUNDANT if redundant else _UNDECIDED if full else _KEPT
        if out[rule] == _KEPT:
            for item in left:
                node = descend(trie, node, item)
            witnesses.counts[node], witnesses.antecedent_counts[node] = count, of
    return full


@step
def _antecedent_root(witnesses: _Witnesses, consequent: ConstUInt32s, add: bool) -> int:
    """The node below which the antecedents of this consequent lie, or 0."""
    node = 0
    for at in range(len(consequent) + 1):
        item = consequent[at] if at < len(consequent) else witnesses.separator
        node = descend(witnesses.trie, node, item) if add else child(witnesses.trie, node, item)
        if not node:
            break
    return node


@step
def _has_witness(
    witnesses: _Witnesses, root: int, items: ConstUInt32s, walk: Walk, confidence: tuple[int, int]
) -> bool:
    count, of = confidence
    walk.stack[0], top = root, 1
    while top:
        top -= 1
        node = int(walk.stack[top])
        theirs = witnesses.counts[node]
        if theirs and _product_reaches(theirs, of, count, witnesses.antecedent_counts[node]):
            return True
        top = push_children(witnesses.trie, node, items, walk, top)
    return False


@inline
def _product_reaches(a: int, b: int, c: int, d: int) -> bool:
    """Whether a * b >= c * d: floats show a large difference, and wrapping integers a small one."""
    rough = float(a) * float(b) - float(c) * float(d)
    if abs(rough) > 2.0**62:
        return rough > 0
    return int(np.int64(np.uint64(a) * np.uint64(b) - np.uint64(c) * np.uint64(d))) >= 0
