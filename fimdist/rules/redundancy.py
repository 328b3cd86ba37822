"""Drops a rule when one of its subrules is at least as confident. This needs only confident rules.

If such a subrule exists, so does one that is not redundant itself. So rules come by ascending
antecedent length, and each is looked up in a trie of the rules that were kept so far.
"""

import numpy as np

from fimdist.core.coded import CodedRules, list_at, size, take
from fimdist.core.jit.arrays import Bytes, ConstUInt32s
from fimdist.core.jit.compiler import kernel, step
from fimdist.rules.subrules import (
    RuleTrie,
    antecedent_root,
    counts_at,
    has_room,
    is_as_confident,
    record,
)
from fimdist.rules.trie import Walk, descend, mark, push_children

_REDUNDANT, _KEPT, _UNDECIDED = range(3)


class RedundancyFilter:
    """One pass over rules. Once its trie is full it can still drop rules, but keep no more."""

    def __init__(self, nodes: int, items: int) -> None:
        self._kept = RuleTrie.empty(nodes, items)
        self._walk = Walk.over(self._kept.trie, items)
        self._full = False

    def apply(self, rules: CodedRules) -> tuple[CodedRules, CodedRules]:
        """The rules that are kept, and those that are left for another pass."""
        verdicts = np.empty(len(rules.counts), np.uint8)
        self._kept = self._kept.with_slots_for(size(rules) + len(verdicts))
        self._full = _filter(rules, self._kept, self._walk, self._full, verdicts)
        return take(rules, verdicts == _KEPT), take(rules, verdicts == _UNDECIDED)


@kernel
def _filter(rules: CodedRules, kept: RuleTrie, walk: Walk, full: bool, out: Bytes) -> bool:
    for rule in range(len(out)):
        left, right = list_at(rules.antecedents, rule), list_at(rules.consequents, rule)
        counts = rules.counts[rule], rules.antecedent_counts[rule]
        full |= not has_room(kept, len(left) + len(right) + 1)
        node = antecedent_root(kept, right, not full)
        mark(walk, left, True)
        redundant = node != 0 and _is_redundant(kept, node, left, walk, counts)
        mark(walk, left, False)
        out[rule] = _REDUNDANT if redundant else _UNDECIDED if full else _KEPT
        if out[rule] == _KEPT:
            for item in left:
                node = descend(kept.trie, node, item)
            record(kept, node, counts, counts)
    return full


@step
def _is_redundant(
    kept: RuleTrie, root: int, items: ConstUInt32s, walk: Walk, counts: tuple[int, int]
) -> bool:
    walk.stack[0], top = root, 1
    while top:
        top -= 1
        node = int(walk.stack[top])
        theirs = counts_at(kept, node)
        if theirs[0] and is_as_confident(theirs, counts):
            return True
        top = push_children(kept.trie, node, items, walk, top)
    return False
