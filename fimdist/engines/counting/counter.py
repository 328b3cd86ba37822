"""The counter of given itemsets: how many transactions hold each, which ones, and their value."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

import numpy as np

from fimdist.core.coded import Lists
from fimdist.core.jit.arrays import (
    ConstInt64s,
    ConstUInt32s,
    Float64s,
    Int32s,
    Int64s,
    UInt32s,
    signed,
)
from fimdist.core.jit.compiler import kernel
from fimdist.engines.counting.chunks import (
    CELL_BYTES,
    NO_VALUES,
    Chunk,
    TransactionBlock,
    chunks_of,
)
from fimdist.engines.counting.elimination import Elimination
from fimdist.engines.counting.intersection import (
    NO_SEGMENT,
    UNLISTED,
    CounterScratch,
    NodeTotals,
    intersect,
)
from fimdist.engines.counting.itemset_trie import ItemsetTrie

__all__ = ["CELL_BYTES", "NO_VALUES", "TransactionBlock", "count", "matches"]

# Each chunk takes a walk over the trie, but a smaller one stays in the cache.
_CELLS_PER_NODE, _FEWEST_CELLS = 16, 1 << 20
# Likewise for a run of matches. The first is a few rows, to learn how many there are.
_PAIRS_PER_NODE, _FEWEST_PAIRS, _FIRST_RUN = 32, 1 << 19, 32


def count(
    trie: ItemsetTrie, blocks: Iterable[TransactionBlock], max_cells: int, with_values: bool = False
) -> tuple[Int64s, Float64s]:
    """Each itemset's count; and on request, over its transactions, the value of its items."""
    n = len(trie.nodes.depth)
    unlisted = np.empty(0, np.int64), np.empty(0, np.uint32)
    found = NodeTotals(np.zeros(n, np.int64), np.zeros(n * with_values), *unlisted)
    scratch, cells = None, min(max(_CELLS_PER_NODE * n, _FEWEST_CELLS), max_cells)
    for chunk in chunks_of(trie, blocks, cells, with_values):
        if scratch is None or not scratch.has_room_for(chunk):
            scratch = CounterScratch.allocate(trie, chunk, with_values, False)
        _add(trie, chunk, scratch, found)
    return found.counts[trie.node_of], found.values[trie.node_of] if with_values else NO_VALUES


def matches(trie: ItemsetTrie, block: TransactionBlock, max_pairs: int) -> Iterator[Lists]:
    """For each transaction, the numbers of the itemsets that it holds; a run of them at a time.

    The matches of one run decide the length of the next, and how it is found.
    """
    wanted = min(max(_PAIRS_PER_NODE * len(trie.nodes.depth), _FEWEST_PAIRS), max_pairs // 2)
    # A segment of one holder takes three cells. A single transaction must fit, whatever it holds.
    holders = np.empty(3 * max(max_pairs, len(trie.node_of)) + 1, np.uint32)
    elimination = cache(partial(Elimination.of, trie))
    once, step, per_row = block._replace(weights=np.ones_like(block.weights)), _FIRST_RUN, 0.0
    for chunk in chunks_of(trie, [once], _FEWEST_CELLS, every_row=True):
        scratch, start = CounterScratch.allocate(trie, chunk, False, True), 0
        while n := min(step, len(chunk.weights) - start):
            rows = Lists(chunk.rows.offsets[start : start + n + 1], chunk.rows.codes)
            found: Lists | None
            if Elimination.pays(trie, per_row, max_pairs):
                found = elimination().matches(rows, max_pairs)
                n, pairs = len(found.offsets) - 1, len(found.codes)
            else:
                run = chunk._replace(rows=rows, weights=chunk.weights[:n])
                totals = _with_holders(trie, run, scratch, holders)
                pairs = int(totals.counts[trie.node_of].sum())
                found = _by_row(trie, totals, n, pairs) if pairs <= max_pairs or n == 1 else None
            per_row, step = pairs / n, max(1, n * wanted // (pairs + 1))
            if found is not None:
                yield found
                start += n


def _with_holders(
    trie: ItemsetTrie, chunk: Chunk, scratch: CounterScratch, holders: UInt32s
) -> NodeTotals:
    segments = np.full(len(trie.nodes.depth), UNLISTED, np.int64)
    segments[trie.node_of], holders[0] = NO_SEGMENT, 1
    found = NodeTotals(np.zeros_like(segments), NO_VALUES, segments, holders)
    _add(trie, chunk, scratch, found)
    return found


def _by_row(trie: ItemsetTrie, found: NodeTotals, rows: int, pairs: int) -> Lists:
    offsets, itemsets = np.zeros(rows + 2, np.int32), np.empty(pairs, np.uint32)
    _transpose(trie.node_of, found.segments, found.holders, offsets, itemsets)
    return Lists(offsets[:-1], itemsets)


def _add(trie: ItemsetTrie, chunk: Chunk, scratch: CounterScratch, found: NodeTotals) -> None:
    """A row of weight w is counted once for each set bit of w, as in the miner's bitmaps."""
    planes = int(np.bitwise_or.reduce(chunk.weights))
    for plane in range(planes.bit_length()):
        if planes >> plane & 1:
            intersect(trie, chunk, plane, scratch, found)


@kernel
def _transpose(
    node_of: ConstUInt32s,
    segments: ConstInt64s,
    holders: ConstUInt32s,
    offsets: Int32s,
    itemsets: UInt32s,
) -> None:
    """From each node's transactions to each transaction's itemsets, by a counting sort."""
    counts, cursors = offsets[2:], offsets[1:]
    for node in node_of:
        segment = segments[node]
        while segment != NO_SEGMENT:
            for row in holders[segment + 2 : segment + 2 + holders[segment + 1]]:
                counts[row] += 1
            segment = signed(holders[segment])
    for at in range(1, len(offsets)):
        offsets[at] += offsets[at - 1]
    for itemset, node in enumerate(node_of):
        segment = segments[node]
        while segment != NO_SEGMENT:
            for row in holders[segment + 2 : segment + 2 + holders[segment + 1]]:
                place = cursors[row]
                cursors[row], itemsets[np.uint32(place)] = place + 1, itemset
            segment = signed(holders[segment])
