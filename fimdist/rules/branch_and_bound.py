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
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import BATCH_CODES, CodedRules, Lists, ListsBuffer
from fimdist.core.jit.arrays import Bytes, ConstUInt32s, Float64s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.rules.item_bitmaps import ItemBitmaps, count_both, store_both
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
    too_many_subrules,
    with_measures,
)
from fimdist.rules.trie import child, descend

_X, _XY, _VIABLE, _MASKS_PER_DEPTH = range(4)
_DEPTHS = LONGEST_ANTECEDENT + 1
MASKS = _MASKS_PER_DEPTH * (_DEPTHS + 1)
# The others take no memory: to get that deep, a search must first visit a million subrules.
MASKS_IN_USE = _MASKS_PER_DEPTH * 20
_LEVERAGE, _LIFT, _CONFIDENCE = range(3)
_RANKINGS = {"leverage": _LEVERAGE, "lift": _LIFT, "confidence": _CONFIDENCE}
_BATCH_RULES = BATCH_CODES // 16
_WORDS_PER_CALL = 200_000_000  # under a tenth of a second, so that an interrupt is seen soon
_CANDIDATE_WORDS = 100  # what a candidate costs beside its bitmap, mostly in the trie
_NODES_PER_CALL = 1 << 16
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


class _Mode(NamedTuple):
    ranking: int
    max_length: int
    compares: bool  # whether rules are judged against their subrules
    may_skip: bool  # whether they need only their parents, and not the best of all their subrules
    has_viable: bool  # whether the third mask differs from the second


class _Children(NamedTuple):
    items: UInt32s
    nodes: UInt32s  # in the trie
    viable: Int64s  # its rows
    counterexamples: Int64s
    fewest: Int64s  # counterexamples of any rule below it


class _RuleStack(NamedTuple):
    """The rule at depth d has the antecedent path[:d - 1], and the children from start[d] on."""

    state: Int64s
    path: UInt32s
    start: Int64s
    next: Int64s
    children: _Children
    parents: UInt32s  # `_DEPTHS` for each depth: the nodes of its rule's parents
    is_skipped: Bytes  # by node: whether the trie lacks rules below it that might have been kept


class _RuleBuffer(NamedTuple):
    antecedents: ListsBuffer
    counts: Int64s
    antecedent_counts: Int64s
    improvement: Float64s
    log_p: Float64s


class _SearchState(NamedTuple):
    bitmaps: ItemBitmaps
    target: Consequent
    mode: _Mode
    criteria: Criteria
    bound: Rank
    kept: RuleTrie
    stack: _RuleStack
    out: _RuleBuffer


class RuleSearch:
    """Searches one consequent after another. `bound` may be raised between batches."""

    _kept: RuleTrie

    def __init__(
        self,
        bitmaps: ItemBitmaps,
        selection: Selection,
        criteria: Criteria,
        nodes: int,
        viable: Int64s | None,
    ) -> None:
        """Its trie has so many `nodes`. `viable` selects those rows, if not all are."""
        self.bound = Rank()
        self._bitmaps, self._selection, self._criteria = bitmaps, selection, criteria
        self._nodes, self._viable = nodes, -1 if viable is None else viable
        self._mode = _Mode(
            _RANKINGS[selection.by],
            min(selection.max_length or _DEPTHS, _DEPTHS),
            selection.must_improve or bool(selection.extras),
            not selection.drop_redundant and "improvement" not in selection.measures,
            viable is not None,
        )
        children, rules = (_DEPTHS + 1) * bitmaps.items, _BATCH_RULES + bitmaps.items
        self._stack = _RuleStack(
            np.zeros(2, np.int64),
            np.empty(_DEPTHS, np.uint32),
            np.empty(_DEPTHS + 2, np.int64),
            np.empty(_DEPTHS + 2, np.int64),
            _Children(*np.empty((2, children), np.uint32), *np.empty((3, children), np.int64)),
            np.empty((_DEPTHS + 1) * _DEPTHS, np.uint32),
            np.empty(0, np.uint8),
        )
        self._out = _RuleBuffer(
            ListsBuffer.allocate(rules, rules * _DEPTHS),
            *np.empty((2, rules), np.int64),
            *np.empty((2, rules)),
        )
        self._clear_trie()

    @property
    def candidates(self) -> int:
        """How many rules it has examined."""
        return int(self._stack.state[_CANDIDATES])

    def rules(self, target: Consequent, among: UInt32s) -> Iterator[CodedRules]:
        """Batches, maybe empty, of the rules whose antecedents lie `among` some items.

        Those should come with the most frequent first.
        """
        if self._kept.trie.used[0] > min(_NODES_PER_CALL, self._nodes // 8):
            self._clear_trie()
        bitmaps, stack, among, n = self._bitmaps, self._stack, among[among != target.item], 0
        with_y = bitmaps.of(target.item)
        for mask, rows in ((_X, -1), (_XY, with_y), (_VIABLE, with_y & self._viable)):
            bitmaps.of(bitmaps.items + mask)[:] = rows
        stack.children.items[: len(among)], stack.start[:2] = among, (0, len(among))
        stack.state[_DEPTH] = -1
        while stack.state[_DEPTH]:
            kept = self._kept = self._kept.with_slots_for(_NODES_PER_CALL + bitmaps.items + 2)
            fixed = bitmaps, target, self._mode, self._criteria
            # Early batches of top-k are small, so that its bound rises soon.
            enough = min(max(self._selection.top_k or _BATCH_RULES, n), _BATCH_RULES)
            found = _advance(_SearchState(*fixed, self.bound, kept, stack, self._out), enough)
            if found < 0:
                raise too_many_subrules()
            n += found
            yield self._drain(target, found)

    def _clear_trie(self) -> None:
        self._kept = RuleTrie.empty(self._nodes, self._bitmaps.items)
        self._kept.trie.used[0] = _UNKNOWN + 1 + _DEPTHS
        self._stack = self._stack._replace(is_skipped=np.zeros(self._nodes, np.uint8))
        self._stack.is_skipped[_UNKNOWN] = True

    def _drain(self, target: Consequent, n: int) -> CodedRules:
        out = self._out
        rules = CodedRules(
            Lists._make(part.copy() for part in out.antecedents.filled(n)),
            Lists(np.arange(n + 1, dtype=np.int32), np.full(n, target.item, np.uint32)),
            out.counts[:n].copy(),
            out.antecedent_counts[:n].copy(),
            np.full(n, target.y),
        )
        return with_measures(rules, self._selection, out.improvement[:n], out.log_p[:n])


@kernel
def _advance(search: _SearchState, enough: int) -> int:
    """Search on until there are `enough` rules; return how many, or -1 if the trie is full.

    The stack's depth is -1 at the start, and 0 at the end: depth 0 only lists the items to try.
    """
    stack, kept, children = search.stack, search.kept, search.stack.children
    state, n, n_items = stack.state, 0, stack.start[1]
    candidates = state[_CANDIDATES] + _WORDS_PER_CALL // (search.bitmaps.size + _CANDIDATE_WORDS)
    depth, nodes = state[_DEPTH], kept.trie.used[0] + _NODES_PER_CALL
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
def _add_root(search: _SearchState) -> int:
    """The rule with nothing on the left."""
    path = search.stack.path
    path[0] = search.target.item
    root = antecedent_root(search.kept, path[:1], True)
    record(search.kept, root, (search.target.y, search.criteria.transactions), (0, 1))
    return root


@inline
def _descend(search: _SearchState, length: int, at: int) -> bool:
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
        earlier, own = stack.parents[(length - 1) * _DEPTHS :], stack.parents[length * _DEPTHS :]
        _extend_parents(search, earlier[: length - 1], item, own)
        own[length - 1] = earlier[length - 1]
    return True


@inline
def _try_items(
    search: _SearchState, length: int, node: int, counterexamples: int, items: ConstUInt32s, n: int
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
    own, parents = stack.parents[length * _DEPTHS :], stack.parents[_DEPTHS * _DEPTHS :]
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
            _write(search.out, n, stack.path[: length + 1], (xy, x), verdict)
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
def _extend_parents(search: _SearchState, parents: UInt32s, item: int, extended: UInt32s) -> bool:
    """Add `item` to each of the parents. False if one of the results cannot grow."""
    for at, parent in enumerate(parents):
        extended[at] = child(search.kept.trie, int(parent), item)
        if not extended[at]:
            if not search.stack.is_skipped[parent]:
                return False
            extended[at] = _UNKNOWN
    return True


@inline
def _judge(search: _SearchState, parents: UInt32s, xy: int, x: int) -> Verdict:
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
def _count_without(search: _SearchState, length: int, at: int) -> tuple[int, int]:
    """The counts of the path's rule without its item `at`, which is not the last."""
    bitmaps, rows, spare = search.bitmaps, _masks_at(search, at) + _X, _masks_at(search, length)
    for item in search.stack.path[at + 1 : length]:
        store_both(bitmaps, rows, item, spare)
        rows = spare
    return count_both(bitmaps, rows, search.target.item), count_both(bitmaps, rows, rows)


@inline
def _masks_at(search: _SearchState, length: int) -> int:
    return search.bitmaps.items + length * _MASKS_PER_DEPTH


@inline
def _score(search: _SearchState, xy: int, x: int) -> float:
    n, y = float(search.criteria.transactions), float(search.target.y)
    if search.mode.ranking == _LEVERAGE:
        return (n * xy - x * y) / (n * n)
    return n * xy / (x * y) if search.mode.ranking == _LIFT else xy / x


@inline
def _reaches_bound(search: _SearchState, xy: int, x: int, length: int) -> bool:
    """Whether such a rule would rank with the bound or above."""
    bound = search.bound
    return (_score(search, xy, x), xy, -length) >= (bound.score, bound.xy, -bound.length)


@inline
def _can_grow(search: _SearchState, xy: int, x: int, length: int) -> bool:
    """Whether it is worth searching for rules that at best have these counts and this length."""
    is_high = _score(search, xy, x) >= search.target.min_score
    return length <= search.mode.max_length and is_high and _reaches_bound(search, xy, x, length)


@inline
def _write(
    out: _RuleBuffer, n: int, items: UInt32s, counts: tuple[int, int], verdict: Verdict
) -> None:
    codes = out.antecedents.codes[out.antecedents.offsets[n] :]
    for at, item in enumerate(items):  # an insertion sort
        to = at
        while to and codes[to - 1] > item:
            codes[to], to = codes[to - 1], to - 1
        codes[to] = item
    out.antecedents.offsets[n + 1] = out.antecedents.offsets[n] + len(items)
    out.counts[n], out.antecedent_counts[n] = counts
    out.improvement[n], out.log_p[n] = verdict.improvement, verdict.log_p
