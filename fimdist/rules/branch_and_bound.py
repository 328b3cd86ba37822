"""A branch-and-bound search for the antecedents of one consequent, after Webb's OPUS.

Mining every itemset first is hopeless on dense data, where few of them give a wanted rule. This
search holds the miner's bitmaps for all rows, and stops where no longer rule can be wanted:

    shifts | all rows | item 0 | item 1 | ... | the masks at depth 0 | at depth 1 | ...

A depth's masks select the rows that hold the antecedent so far; those of them that hold the
consequent; and those of these that could hold a wanted rule, which are the ones that bound it.
A node adds only its earlier siblings' items, so each rule is visited after all of its subrules.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import BATCH_CODES, CodedRules, Lists, ListsBuffer, list_at
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Float64s, Int64s, UInt32s, unsigned
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.core.jit.vectors import WORD_LANES, trailing_zeros
from fimdist.engines.representations.bitmaps import Width, count, narrow, words_for
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import (
    LONGEST_ANTECEDENT,
    Criteria,
    RuleTrie,
    Verdict,
    antecedent_root,
    extend_parents,
    has_room,
    judge,
    record,
    too_many_subrules,
    with_measures,
)
from fimdist.rules.trie import descend

_X, _XY, _VIABLE, _MASKS = range(4)
_DEPTHS = LONGEST_ANTECEDENT + 1
_LEVERAGE, _LIFT, _CONFIDENCE = range(3)
_RANKINGS = {"leverage": _LEVERAGE, "lift": _LIFT, "confidence": _CONFIDENCE}
_BATCH_RULES = BATCH_CODES // 16
_WORDS_PER_CALL = 200_000_000  # under a tenth of a second, so that an interrupt is seen soon
_CANDIDATE_WORDS = 100  # what a candidate costs beside its bitmap, mostly in the trie
_NODES_PER_CALL = 1 << 16


class Bitmaps(NamedTuple):
    words: Int64s
    size: int
    plain: int

    @staticmethod
    def bytes_for(items: int, rows: int) -> int:
        return (2 + items + _MASKS * _DEPTHS) * (rows // 8 + 1)

    @classmethod
    def build(
        cls, items: int, planes: Int64s, batches: Iterable[tuple[Lists, np.ndarray]]
    ) -> "Bitmaps":
        """Of rows with their weights, of which planes[b] have bit b set. Codes from `items` go."""
        size, widths = words_for(planes), -(-planes // 64)
        words = np.zeros((2 + items + _MASKS * _DEPTHS) * size + WORD_LANES, np.int64)
        words = words[-words.ctypes.data // 8 % WORD_LANES :]  # so that a vector is a cache line
        words[: widths.sum()], words[size : 2 * size] = (
            np.repeat(np.arange(len(planes)), widths),
            -1,
        )
        positions = 64 * (np.cumsum(widths) - widths)
        for rows, weights in batches:
            _set_bits(rows, weights.astype(np.int64), positions, words[2 * size :], size, items)
        return cls(words, size, max(widths[0] - 1, 0) // WORD_LANES * WORD_LANES)

    def of(self, item: int) -> Int64s:
        return self.words[(2 + item) * self.size :][: self.size]


class Rank(NamedTuple):
    """A rule's place in the order of top-k, as far as numbers decide it."""

    score: float = -math.inf
    count: int = 0  # type: ignore[assignment]
    length: int = 0


class Target(NamedTuple):
    """A consequent, and the rules for it that are worth a visit."""

    item: int
    item_count: int
    min_count: int
    max_length: int
    ranking: int
    compares: bool  # whether rules are judged against their subrules
    has_viable: bool  # whether the third mask differs from the second


class _Stack(NamedTuple):
    """Depth d extends the antecedent path[:d]. Its children are items[start[d]:start[d + 1]]."""

    state: Int64s  # the depth, and how many candidates have been counted
    path: UInt32s
    start: Int64s
    next: Int64s
    items: UInt32s
    nodes: UInt32s  # of each child, in the trie
    parents: UInt32s  # `_DEPTHS` for each depth: the nodes of its rule's parents


class _Output(NamedTuple):
    antecedents: ListsBuffer
    counts: Int64s
    antecedent_counts: Int64s
    improvement: Float64s
    log_p: Float64s


class _Search(NamedTuple):
    bitmaps: Bitmaps
    masks: int  # the word at which those of depth 0 start
    target: Target
    criteria: Criteria
    bound: Rank
    kept: RuleTrie
    stack: _Stack
    out: _Output


class RuleSearch:
    """Searches one consequent after another. `bound` may be raised between batches."""

    def __init__(
        self, bitmaps: Bitmaps, items: int, selection: Selection, criteria: Criteria, nodes: int
    ) -> None:
        self.bound = Rank()
        self._bitmaps, self._items, self._selection = bitmaps, items, selection
        self._criteria, self._nodes = criteria, nodes
        self._kept = RuleTrie.empty(nodes, items)
        self._stack = _Stack(
            np.zeros(2, np.int64),
            np.empty(_DEPTHS, np.uint32),
            *np.empty((2, _DEPTHS + 2), np.int64),
            *np.empty((2, (_DEPTHS + 1) * items), np.uint32),
            np.empty((_DEPTHS + 1) * _DEPTHS, np.uint32),
        )
        rules = _BATCH_RULES + items
        self._out = _Output(
            ListsBuffer.allocate(rules, rules * _DEPTHS),
            *np.empty((2, rules), np.int64),
            *np.empty((2, rules)),
        )

    @property
    def candidates(self) -> int:
        """How many rules it has counted."""
        return int(self._stack.state[1])

    def rules(
        self, item: int, item_count: int, min_count: int, among: UInt32s, viable: Int64s | None
    ) -> Iterator[CodedRules]:
        """Batches, maybe empty, of the rules for `item` whose antecedents lie `among` some items.

        Those should come with the most frequent first. `viable` selects the rows that could hold
        a wanted rule, if not all do.
        """
        bitmaps, selection, stack = self._bitmaps, self._selection, self._stack
        masks = [bitmaps.of(self._items + mask) for mask in range(_MASKS)]
        masks[_X][:], masks[_XY][:] = -1, bitmaps.of(item)
        masks[_VIABLE][:] = masks[_XY] & (-1 if viable is None else viable)
        target = Target(
            item,
            item_count,
            min_count,
            min(selection.max_length or _DEPTHS, _DEPTHS),
            _RANKINGS[selection.by],
            selection.must_improve or bool(selection.extras),
            viable is not None,
        )
        if self._kept.trie.used[0] > min(_NODES_PER_CALL, self._nodes // 8):
            self._kept = RuleTrie.empty(self._nodes, self._items)
        among = among[among != item]
        stack.state[0], stack.items[: len(among)], stack.start[:2] = -1, among, (0, len(among))
        first_mask, n = (2 + self._items) * bitmaps.size, 0
        while stack.state[0]:
            self._kept = self._kept.with_slots_for(_NODES_PER_CALL + self._items + 2)
            search = _Search(
                bitmaps,
                first_mask,
                target,
                self._criteria,
                self.bound,
                self._kept,
                stack,
                self._out,
            )
            # Early batches of top-k are small, so that its bound rises soon.
            enough = min(max(selection.top_k or _BATCH_RULES, n), _BATCH_RULES)
            if (found := _advance(search, enough)) < 0:
                raise too_many_subrules()
            n += found
            yield self._drain(target, found)

    def _drain(self, target: Target, n: int) -> CodedRules:
        antecedents, *columns = self._out
        counts, antecedent_counts, improvement, log_p = (column[:n].copy() for column in columns)
        rules = CodedRules(
            Lists._make(part.copy() for part in antecedents.filled(n)),
            Lists(np.arange(n + 1, dtype=np.int32), np.full(n, target.item, np.uint32)),
            counts,
            antecedent_counts,
            np.full(n, target.item_count),
        )
        return with_measures(rules, self._selection, improvement, log_p)


@kernel
def _set_bits(
    rows: Lists, weights: ConstInt64s, positions: Int64s, words: Int64s, size: int, items: int
) -> None:
    """A row takes the next position in the plane of each set bit of its weight."""
    for row, weight in enumerate(weights):
        while weight:
            plane, weight = trailing_zeros(weight), weight & (weight - 1)
            word, bit = positions[plane] >> 6, 1 << (positions[plane] & 63)
            positions[plane] += 1
            for item in list_at(rows, row):
                if item < items:
                    words[unsigned(word + item * size)] |= bit


@kernel
def _advance(search: _Search, enough: int) -> int:
    """Search on until there are `enough` rules; return how many, or -1 if the trie is full.

    The stack's depth is -1 at the start, and 0 at the end: depth 0 only lists the items to try.
    """
    stack, kept, target = search.stack, search.kept, search.target
    depth, n, items = stack.state[0], 0, stack.start[1]
    candidates = stack.state[1] + _WORDS_PER_CALL // (search.bitmaps.size + _CANDIDATE_WORDS)
    nodes = kept.trie.used[0] + _NODES_PER_CALL
    while depth and n < enough and stack.state[1] < candidates and kept.trie.used[0] < nodes:
        if not has_room(kept, items + 2):
            return -1
        if depth < 0:
            stack.path[0] = target.item
            root = antecedent_root(kept, stack.path[:1], True)
            record(kept, root, (target.item_count, search.criteria.transactions), (0, 1))
            depth, n = 1, _try_items(search, 0, root, stack.items[:items], n)
        elif stack.next[depth] == stack.start[depth + 1]:
            depth -= 1
        else:
            at, first = stack.next[depth], stack.start[depth]
            stack.next[depth] += 1
            if at > first:  # The first child has no earlier sibling to add.
                _descend(search, depth, at)
                n = _try_items(search, depth, int(stack.nodes[at]), stack.items[first:at], n)
                depth += 1
    stack.state[0] = depth
    return n


@inline
def _descend(search: _Search, length: int, at: int) -> None:
    """Make a child the last of `length` items on the path: its masks, and its parents."""
    stack, (words, size, _) = search.stack, search.bitmaps
    item = stack.path[length - 1] = stack.items[at]
    above = search.masks + (length - 1) * _MASKS * size
    for mask in range(_MASKS if search.target.has_viable else _VIABLE):
        narrow(words, size, above + mask * size, (2 + item) * size, above + (_MASKS + mask) * size)
    if search.target.compares:
        earlier, own = stack.parents[(length - 1) * _DEPTHS :], stack.parents[length * _DEPTHS :]
        extend_parents(search.kept.trie, earlier[: length - 1], item, own)
        own[length - 1] = earlier[length - 1]


@step
def _try_items(search: _Search, length: int, node: int, items: ConstUInt32s, n: int) -> int:
    """Add each item to the path's `length` items, whose trie node is `node`.

    Wanted rules follow the n in the output, and those that can grow become the node's children.
    """
    stack, target, kept, (words, size, plain) = (
        search.stack,
        search.target,
        search.kept,
        search.bitmaps,
    )
    width, masks = Width(0, size, plain), search.masks + length * _MASKS * size
    own, parents = stack.parents[length * _DEPTHS :], stack.parents[_DEPTHS * _DEPTHS :]
    own[length] = parents[length] = node
    end = stack.next[length + 1] = stack.start[length + 1]
    stack.state[1] += len(items)
    for item in items:
        column = (2 + item) * size
        xy = most = count(
            words, width, masks + (_VIABLE if target.has_viable else _XY) * size, column
        )
        if most < target.min_count or not _reaches_bound(search, most, most, length + 2):
            continue
        if target.compares and not extend_parents(kept.trie, own[:length], item, parents):
            continue
        if target.has_viable:
            xy = count(words, width, masks + _XY * size, column)
        x = count(words, width, masks + _X * size, column)
        is_candidate = _reaches_bound(search, xy, x, length + 2)
        if target.compares:
            counts = xy, x, target.item_count
            verdict = judge(kept, search.criteria, parents[: length + 1], counts, is_candidate)
        else:
            wanted = is_candidate and xy / x >= search.criteria.min_confidence
            verdict = Verdict(wanted, True, 0.0, 0.0, (xy, x))
        if verdict.wanted:
            _write(search.out, n, stack.path[:length], item, (xy, x), verdict)
            n += 1
        has_room_to_grow = length + 3 <= target.max_length
        if verdict.can_grow and has_room_to_grow and _reaches_bound(search, most, most, length + 3):
            stack.items[end] = item
            if target.compares:
                stack.nodes[end] = new = descend(kept.trie, node, item)
                record(kept, new, (xy, x), verdict.best)
            end += 1
    stack.start[length + 2] = end
    return n


@inline
def _reaches_bound(search: _Search, xy: int, x: int, length: int) -> bool:
    """Whether such a rule would rank with the bound or above. A rule does best if x equals xy."""
    n, y, bound = float(search.criteria.transactions), float(search.target.item_count), search.bound
    if search.target.ranking == _LEVERAGE:
        score = (n * xy - x * y) / (n * n)
    else:
        score = n * xy / (x * y) if search.target.ranking == _LIFT else xy / x
    return (score, xy, -length) >= (bound.score, bound.count, -bound.length)


@inline
def _write(
    out: _Output, n: int, path: UInt32s, item: int, counts: tuple[int, int], verdict: Verdict
) -> None:
    codes = out.antecedents.codes[out.antecedents.offsets[n] :]
    for at in range(len(path) + 1):  # an insertion sort
        code, to = path[at] if at < len(path) else item, at
        while to and codes[to - 1] > code:
            codes[to], to = codes[to - 1], to - 1
        codes[to] = code
    out.antecedents.offsets[n + 1] = out.antecedents.offsets[n] + len(path) + 1
    out.counts[n], out.antecedent_counts[n] = counts
    out.improvement[n], out.log_p[n] = verdict.improvement, verdict.log_p
