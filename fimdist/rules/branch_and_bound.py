"""A branch-and-bound search for the antecedents of one consequent, after Webb's OPUS.

Mining every itemset first is hopeless on dense data, where few of them give a wanted rule. This
search stops where no longer rule can be wanted. A node adds only its earlier siblings' items, so a
rule comes after all of its subrules.

Each depth has three masks. They select the rows that hold the antecedent so far; those of them
that hold the consequent; and those of these that are *viable*, that is, could hold a wanted rule.

Two bounds cut the search short. A longer rule holds in no more rows, and at best has no
counterexample: that goes for every superset, so none of them needs this rule as a parent. And below
one node, the counterexamples fall by no more than its earlier siblings each ruled out. Rules that
are *skipped* for that reason may be the parents of others, and are then counted on demand.
"""

import math
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Bytes, ConstUInt32s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.rules.item_bitmaps import ItemBitmaps, count_both, store_both
from fimdist.rules.measures import leverage, lift
from fimdist.rules.rule_buffer import RuleBuffer, write_rule
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import (
    LONGEST_ANTECEDENT,
    Criteria,
    RuleTrie,
    Verdict,
    antecedent_root,
    has_room,
    judge,
    record,
)
from fimdist.rules.trie import child, descend

_X, _XY, _VIABLE, _MASKS_PER_DEPTH = range(4)
DEPTHS = LONGEST_ANTECEDENT + 1
MASKS = _MASKS_PER_DEPTH * (DEPTHS + 1)
# The others take no memory: to get that deep, a search must first visit a million subrules.
MASKS_IN_USE = _MASKS_PER_DEPTH * 20
_LEVERAGE, _LIFT, _CONFIDENCE = range(3)
_RANKINGS = {"leverage": _LEVERAGE, "lift": _LIFT, "confidence": _CONFIDENCE}
_WORDS_PER_CALL = 200_000_000  # under a tenth of a second, so that an interrupt is seen soon
_CANDIDATE_WORDS = 100  # what a candidate costs beside its bitmap, mostly in the trie
NODES_PER_CALL = 1 << 16
_DEPTH, _CANDIDATES = range(2)
# This node stands for a parent that was skipped. The next ones take such parents' counts.
_UNKNOWN = 1


class Rank(NamedTuple):
    """A rule's place in the order of top-k, as far as numbers decide it."""

    score: float = -math.inf
    xy: int = 0
    length: int = 0


class Consequent(NamedTuple):
    """A consequent and its count, and what a rule for it must be able to reach."""

    item: int
    y: int
    min_count: int
    min_score: float


class SearchMode(NamedTuple):
    ranking: int
    max_length: int
    compares: bool  # whether rules are judged against their subrules
    may_skip: bool  # whether they need only their parents, and not the best of all their subrules
    has_viable: bool  # whether the third mask differs from the second

    @classmethod
    def of(cls, selection: Selection, has_viable: bool) -> "SearchMode":
        return cls(
            _RANKINGS[selection.by],
            min(selection.max_length or DEPTHS, DEPTHS),
            selection.must_improve or bool(selection.extras),
            not selection.drop_redundant and "improvement" not in selection.measures,
            has_viable,
        )


class _Extensions(NamedTuple):
    items: UInt32s
    nodes: UInt32s  # in the trie
    viable: Int64s  # its rows
    counterexamples: Int64s
    fewest: Int64s  # counterexamples of any rule below it


class RuleStack(NamedTuple):
    """The rule at depth d has the antecedent path[:d - 1], and the children from start[d] on."""

    state: Int64s
    path: UInt32s
    start: Int64s
    next: Int64s
    children: _Extensions
    parents: UInt32s  # `DEPTHS` for each depth: the nodes of its rule's parents
    is_skipped: Bytes  # by node: whether the trie lacks rules below it that might have been kept

    @classmethod
    def allocate(cls, items: int, kept: RuleTrie) -> "RuleStack":
        """For an empty trie, whose first nodes it takes for the parents that were skipped."""
        children, is_skipped = (DEPTHS + 1) * items, np.zeros(len(kept.trie.item), np.uint8)
        kept.trie.used[0], is_skipped[_UNKNOWN] = _UNKNOWN + 1 + DEPTHS, True
        return cls(
            np.zeros(2, np.int64),
            np.empty(DEPTHS, np.uint32),
            np.empty(DEPTHS + 2, np.int64),
            np.empty(DEPTHS + 2, np.int64),
            _Extensions(*np.empty((2, children), np.uint32), *np.empty((3, children), np.int64)),
            np.empty((DEPTHS + 1) * DEPTHS, np.uint32),
            is_skipped,
        )

    def begin(self, bitmaps: ItemBitmaps, item: int, among: UInt32s, viable: Int64s | int) -> None:
        with_y = bitmaps.of(item)
        for mask, rows in ((_X, -1), (_XY, with_y), (_VIABLE, with_y & viable)):
            bitmaps.of(bitmaps.items + mask)[:] = rows
        self.children.items[: len(among)], self.start[:2] = among, (0, len(among))
        self.state[:] = -1, 0

    def is_done(self) -> bool:
        return not self.state[_DEPTH]

    def take_candidates(self) -> int:
        """How many rules have been examined since the last call."""
        candidates, self.state[_CANDIDATES] = int(self.state[_CANDIDATES]), 0
        return candidates


class RuleSearchState(NamedTuple):
    bitmaps: ItemBitmaps
    target: Consequent
    mode: SearchMode
    criteria: Criteria
    bound: Rank
    kept: RuleTrie
    stack: RuleStack
    out: RuleBuffer


@kernel
def search_on(search: RuleSearchState, enough: int) -> int:
    """Search on until there are `enough` rules; return how many, or -1 if the trie is full.

    The stack's depth is -1 at the start, and 0 at the end: depth 0 only lists the items to try.
    """
    stack, kept, children = search.stack, search.kept, search.stack.children
    state, n, n_items = stack.state, 0, stack.start[1]
    candidates = state[_CANDIDATES] + _WORDS_PER_CALL // (search.bitmaps.size + _CANDIDATE_WORDS)
    depth, nodes = state[_DEPTH], kept.trie.used[0] + NODES_PER_CALL
    while depth and n < enough and state[_CANDIDATES] < candidates and kept.trie.used[0] < nodes:
        if not has_room(kept, n_items + 2):
            return -1
        if depth < 0:
            depth, node, items = 0, _add_root(search), children.items[:n_items]
            counterexamples = search.criteria.transactions - search.target.y
        elif stack.next[depth] == stack.start[depth + 1]:
            depth -= 1
            continue
        else:
            at, first = stack.next[depth], stack.start[depth]
            stack.next[depth] += 1
            if at == first or not _descend(search, depth, at):  # The first has no sibling to add.
                continue
            node, items = int(children.nodes[at]), children.items[first:at]
            counterexamples = children.counterexamples[at]
        n = _try_items(search, depth, node, counterexamples, items, n)
        depth += 1
    state[_DEPTH] = depth
    return n


@inline
def _add_root(search: RuleSearchState) -> int:
    """The rule with nothing on the left."""
    path = search.stack.path
    path[0] = search.target.item
    root = antecedent_root(search.kept, path[:1], True)
    record(search.kept, root, (search.target.y, search.criteria.transactions), (0, 1))
    return root


@inline
def _descend(search: RuleSearchState, length: int, at: int) -> bool:
    """Make a child the last of `length` items on the path, unless all below it can be skipped."""
    stack, children, mode = search.stack, search.stack.children, search.mode
    xy, x = children.viable[at], children.viable[at] + children.fewest[at]
    is_hopeless = xy / x < search.criteria.min_confidence or not _can_grow(
        search, xy, x, length + 2
    )
    if is_hopeless and mode.may_skip:
        stack.is_skipped[children.nodes[at]] = mode.compares
        return False
    item = stack.path[length - 1] = children.items[at]
    above = _masks_at(search, length - 1)
    for mask in range(above, above + (_MASKS_PER_DEPTH if mode.has_viable else _VIABLE)):
        store_both(search.bitmaps, mask, item, mask + _MASKS_PER_DEPTH)
    if mode.compares:
        earlier, own = stack.parents[(length - 1) * DEPTHS :], stack.parents[length * DEPTHS :]
        _extend_parents(search, earlier[: length - 1], item, own)
        own[length - 1] = earlier[length - 1]
    return True


@inline
def _try_items(
    search: RuleSearchState,
    length: int,
    node: int,
    counterexamples: int,
    items: ConstUInt32s,
    n: int,
) -> int:
    """Add each item to the path's `length` items, whose trie node is `node`.

    Wanted rules follow the n in the output, and those that can grow become the node's children.
    """
    stack, mode, bitmaps, masks = (
        search.stack,
        search.mode,
        search.bitmaps,
        _masks_at(search, length),
    )
    own, parents = stack.parents[length * DEPTHS :], stack.parents[DEPTHS * DEPTHS :]
    own[length] = parents[length] = node
    end = stack.next[length + 1] = stack.start[length + 1]
    stack.state[_CANDIDATES] += len(items)
    children, ruled_out = stack.children, 0
    for item in items:
        xy = viable = count_both(bitmaps, masks + (_VIABLE if mode.has_viable else _XY), item)
        if viable < search.target.min_count or not _reaches_bound(search, xy, xy, length + 2):
            continue
        if mode.compares and not _extend_parents(search, own[:length], item, parents):
            continue
        if mode.has_viable:
            xy = count_both(bitmaps, masks + _XY, item)
        x = count_both(bitmaps, masks + _X, item)
        stack.path[length] = item
        verdict = _judge(search, parents[: length + 1], xy, x)
        if verdict.wanted:
            write_rule(search.out, n, stack.path[: length + 1], (xy, x), verdict)
            n += 1
        if verdict.can_grow and _can_grow(search, viable, viable, length + 3):
            children.items[end], children.viable[end], children.nodes[end] = item, viable, 0
            children.counterexamples[end], children.fewest[end] = x - xy, max(x - xy - ruled_out, 0)
            ruled_out += counterexamples - (x - xy)
            if mode.compares:
                children.nodes[end] = descend(search.kept.trie, node, item)
                record(search.kept, int(children.nodes[end]), (xy, x), verdict.best)
            end += 1
    stack.start[length + 2] = end
    return n


@inline
def _extend_parents(
    search: RuleSearchState, parents: UInt32s, item: int, extended: UInt32s
) -> bool:
    """Add `item` to each of the parents. False if one of the results cannot grow."""
    for at, parent in enumerate(parents):
        extended[at] = child(search.kept.trie, int(parent), item)
        if not extended[at]:
            if not search.stack.is_skipped[parent]:
                return False
            extended[at] = _UNKNOWN
    return True


@inline
def _judge(search: RuleSearchState, parents: UInt32s, xy: int, x: int) -> Verdict:
    """The rule that is now on the path. Its skipped parents are counted only if it passes else."""
    criteria, counts = search.criteria, (xy, x, search.target.y)
    is_candidate = _reaches_bound(search, xy, x, len(parents) + 1)
    if not search.mode.compares:
        return Verdict(is_candidate and xy / x >= criteria.min_confidence, True, 0.0, 0.0, (xy, x))
    at = len(parents) - 1
    while True:
        verdict = judge(search.kept, criteria, parents, counts, is_candidate)
        while verdict.wanted and at >= 0 and parents[at] != _UNKNOWN:
            at -= 1
        if at < 0 or not verdict.wanted:
            return verdict
        parents[at] = _UNKNOWN + 1 + at
        record(search.kept, _UNKNOWN + 1 + at, _count_without(search, len(parents), at), (0, 1))


@inline
def _count_without(search: RuleSearchState, length: int, at: int) -> tuple[int, int]:
    """The counts of the path's rule without its item `at`, which is not the last."""
    bitmaps, rows, spare = search.bitmaps, _masks_at(search, at) + _X, _masks_at(search, length)
    for item in search.stack.path[at + 1 : length]:
        store_both(bitmaps, rows, item, spare)
        rows = spare
    return count_both(bitmaps, rows, search.target.item), count_both(bitmaps, rows, rows)


@inline
def _masks_at(search: RuleSearchState, length: int) -> int:
    return search.bitmaps.items + length * _MASKS_PER_DEPTH


@inline
def _score(search: RuleSearchState, xy: int, x: int) -> float:
    n, y = float(search.criteria.transactions), float(search.target.y)
    if search.mode.ranking == _LEVERAGE:
        return leverage(float(xy), float(x), y, n)
    return lift(float(xy), float(x), y, n) if search.mode.ranking == _LIFT else xy / x


@inline
def _reaches_bound(search: RuleSearchState, xy: int, x: int, length: int) -> bool:
    """Whether such a rule would rank with the bound or above."""
    bound = search.bound
    return (_score(search, xy, x), xy, -length) >= (bound.score, bound.xy, -bound.length)


@inline
def _can_grow(search: RuleSearchState, xy: int, x: int, length: int) -> bool:
    """Whether it is worth searching for rules that at best have these counts and this length."""
    is_high = _score(search, xy, x) >= search.target.min_score
    return length <= search.mode.max_length and is_high and _reaches_bound(search, xy, x, length)
