"""The counter of given itemsets: how many transactions hold each, which ones, and their value."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.coded import Batcher, Lists
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Float64s, Int32s, Int64s, UInt32s
from fimdist.core.jit.compiler import kernel
from fimdist.engines.counting.intersection import Chunk, CounterScratch, NodeTotals, intersect
from fimdist.engines.counting.itemset_trie import ItemsetTrie
from fimdist.engines.counting.recoding import recode, recode_values, with_slack
from fimdist.engines.database.rows import DROPPED

NO_VALUES = np.empty(0)
# An item of a chunk, twice while blocks are joined; its occurrence; and its share of its row.
CELL_BYTES = 8 + 8 + 8
# Each chunk takes a walk over the trie, but a smaller one stays in the cache.
_CELLS_PER_NODE, _FEWEST_CELLS = 4, 1 << 18


class TransactionBlock(NamedTuple):
    """Weighted transactions with labels of their own. None repeats an item."""

    rows: Lists
    codes: Int64s  # by label: the code that the itemsets have for it, or -1
    weights: Int64s
    values: Float64s = NO_VALUES  # by item


def count(
    trie: ItemsetTrie, blocks: Iterable[TransactionBlock], max_cells: int, with_values: bool = False
) -> tuple[Int64s, Float64s]:
    """Each itemset's count; and on request, over its transactions, the value of its items."""
    n = len(trie.nodes.depth)
    found = _nothing_found(n)._replace(values=np.zeros(n * with_values))

    def add(batch: tuple) -> None:
        rows, weights, *values = batch
        worth = values[0].codes if values else NO_VALUES
        _add(trie, Chunk(with_slack(rows) if values else rows, weights, worth), found)

    # A batch's size takes in its values, so it then has half the items in the same memory.
    with Batcher(add, min(max(_CELLS_PER_NODE * n, _FEWEST_CELLS), max_cells)) as chunks:
        for block in blocks:
            slots = _slots(trie, block)
            rows = recode(block.rows, slots)
            filled = np.flatnonzero(rows.lengths())
            offsets = np.append(rows.offsets[filled], rows.offsets[-1])
            batch: tuple = (Lists(offsets, rows.codes), block.weights[filled].astype(np.int64))
            if with_values:
                values: Any = recode_values(block.rows, slots, rows, block.values)
                batch += (Lists(offsets, values),)
            chunks.add(batch)
    return found.counts[trie.node_of], found.values[trie.node_of] if with_values else NO_VALUES


def matches(trie: ItemsetTrie, block: TransactionBlock, max_pairs: int) -> Iterator[Lists]:
    """For each transaction, the numbers of the itemsets that it holds; a run of them at a time."""
    is_itemset = np.zeros(len(trie.nodes.depth), bool)
    is_itemset[trie.node_of] = True
    rows = recode(block.rows, _slots(trie, block))

    def of_run(start: int, stop: int) -> Iterator[Lists]:
        run = Lists(rows.offsets[start : stop + 1], rows.codes)
        chunk = Chunk(run, np.ones(stop - start, np.int64), NO_VALUES)
        _add(trie, chunk, found := _nothing_found(len(is_itemset)))
        pairs = int(found.counts[trie.node_of].sum())
        if pairs > max_pairs and stop - start > 1:
            parts = min(stop - start, 3 * pairs // (2 * max_pairs) + 1)
            for bounds in pairwise(np.linspace(start, stop, parts + 1).round().astype(int)):
                yield from of_run(*bounds)
            return
        sizes = found.counts * is_itemset
        cursors = np.where(is_itemset, np.cumsum(sizes) - sizes, -1)
        holders = np.empty(sizes.sum(), np.uint32)
        _add(trie, chunk, found._replace(cursors=cursors, holders=holders))
        offsets, itemsets = np.zeros(stop - start + 2, np.int32), np.empty(pairs, np.uint32)
        _transpose(trie.node_of, cursors, sizes, holders, offsets, itemsets)
        yield Lists(offsets[:-1], itemsets)

    return of_run(0, len(block.weights))


def _slots(trie: ItemsetTrie, block: TransactionBlock) -> UInt32s:
    return np.append(trie.slots, DROPPED)[block.codes]


def _nothing_found(n: int) -> NodeTotals:
    return NodeTotals(
        np.zeros(n, np.int64), NO_VALUES, np.empty(0, np.int64), np.empty(0, np.uint32)
    )


def _add(trie: ItemsetTrie, chunk: Chunk, found: NodeTotals) -> None:
    """A row of weight w is counted once for each set bit of w, as in the miner's bitmaps."""
    scratch, planes = (
        CounterScratch.allocate(trie, chunk, found),
        int(np.bitwise_or.reduce(chunk.weights)),
    )
    for plane in range(planes.bit_length()):
        if planes >> plane & 1:
            intersect(trie, chunk, plane, scratch, found)


@kernel
def _transpose(
    node_of: ConstUInt32s,
    ends: ConstInt64s,
    sizes: ConstInt64s,
    holders: ConstUInt32s,
    offsets: Int32s,
    itemsets: UInt32s,
) -> None:
    """From each node's transactions to each transaction's itemsets, by a counting sort."""
    counts, cursors = offsets[2:], offsets[1:]
    for node in node_of:
        for row in holders[ends[node] - sizes[node] : ends[node]]:
            counts[row] += 1
    for at in range(1, len(offsets)):
        offsets[at] += offsets[at - 1]
    for itemset, node in enumerate(node_of):
        for row in holders[ends[node] - sizes[node] : ends[node]]:
            itemsets[np.uint32(cursors[row])] = itemset
            cursors[row] += 1
