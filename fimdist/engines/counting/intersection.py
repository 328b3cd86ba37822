"""The counter's kernel: project a chunk onto each branch of the trie, and intersect bitmaps.

A branch's rows are taken a tile at a time, so that its bitmaps stay in the cache:

    spare columns | column 0 | column 1 | ... | all rows | the prefix at depth 0 | at depth 1 | ...

A node's prefix is its parent's AND its own column. An empty prefix skips the subtree.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import (
    ConstUInt32s,
    Float64s,
    Int32s,
    Int64s,
    UInt32s,
    signed,
    unsigned,
)
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.core.jit.runs import count_below
from fimdist.core.jit.vectors import (
    BITS,
    CELL_LANES,
    WORD_LANES,
    below,
    load,
    popcount,
    prefetch,
    splat,
    store,
    total,
    trailing_zeros,
)
from fimdist.engines.counting.chunks import Chunk
from fimdist.engines.counting.itemset_trie import ItemsetTrie

# A tile's bitmaps take about this many vectors, which is the smallest common L2 cache.
_TILE_VECTORS = 8192
_WIDEST_TILE = 63  # vectors a bitmap: a prefix and a column stay in the L1 cache
# Items that a branch does not need go to these. With just one, each write would wait for the last.
_SPARE_COLUMNS = 8
_ROWS_AHEAD = 16  # how far to prefetch
NO_SEGMENT, UNLISTED = 0, -1


class NodeTotals(NamedTuple):
    """What the kernel adds to, by node. An empty array is not wanted.

    `holders` has its own length in use, and then segments, as far as they fit. A segment has the
    place of its node's previous one, its number of rows, and those rows.
    """

    counts: Int64s
    values: Float64s
    segments: Int64s  # the place of the node's last segment, or NO_SEGMENT; or UNLISTED for good
    holders: UInt32s


class CounterScratch(NamedTuple):
    words: Int64s
    position: UInt32s  # by slot: the first word of its bitmap
    starts: Int64s  # by branch: where its occurrences start
    ends: Int64s  # by slot: where its anchor's next occurrence goes; -1 if it is no anchor
    occurrences: UInt32s  # of each anchor: each row's start, and how much of it to read
    row_at: Int32s  # by a row's start; only for `holders`
    sums: Float64s  # for each depth and row of a tile, the value of the path so far

    @classmethod
    def allocate(
        cls, trie: ItemsetTrie, chunk: Chunk, values: bool, holders: bool
    ) -> "CounterScratch":
        """Pages that are never touched take no memory, so sizes are those of the worst case."""
        columns = int(np.diff(trie.branches.column_starts).max())
        vectors = max(_TILE_VECTORS, _SPARE_COLUMNS + columns + 1 + trie.longest)
        words = np.empty((vectors + 1) * WORD_LANES, np.int64)
        aligned = words[-words.ctypes.data % (BITS // 8) // words.itemsize :]
        tile_rows = min(max(_TILE_VECTORS // max(trie.longest, 1), 1), _WIDEST_TILE) * BITS
        return cls(
            aligned,
            np.empty(trie.n_slots, np.uint32),
            np.empty(len(trie.branches.anchors), np.int64),
            np.empty(trie.n_slots + 1, np.int64),
            np.empty(_occurrence_cells(chunk) * 5 // 4, np.uint32),
            np.empty(chunk.rows.offsets[-1] * holders, np.int32),
            np.empty(tile_rows * (trie.longest + 1) * values),
        )

    def has_room_for(self, chunk: Chunk) -> bool:
        return _occurrence_cells(chunk) <= len(self.occurrences)


def _occurrence_cells(chunk: Chunk) -> int:
    return 2 * (int(chunk.rows.offsets[-1]) + len(chunk.weights) + _ROWS_AHEAD)


class _Tile(NamedTuple):
    first: int  # its place in `occurrences`
    rows: int
    size: int  # the words in use of each bitmap
    stride: int
    prefixes: int  # the first word of the bitmap of all rows
    plane: int


@kernel
def intersect(
    trie: ItemsetTrie, chunk: Chunk, plane: int, scratch: CounterScratch, found: NodeTotals
) -> None:
    """Add 2**plane for each row whose weight has that bit, to the nodes whose path it holds."""
    branches, position = trie.branches, scratch.position
    _deliver(trie, chunk, plane, scratch)
    for slot in range(len(position)):
        position[slot] = slot % _SPARE_COLUMNS * WORD_LANES
    for branch, anchor in enumerate(branches.anchors):
        columns = branches.columns[
            branches.column_starts[branch] : branches.column_starts[branch + 1]
        ]
        start, stop = scratch.starts[branch], scratch.ends[anchor]
        bitmaps = _SPARE_COLUMNS + len(columns)
        vectors = min(_TILE_VECTORS // (bitmaps + 1 + trie.longest), _WIDEST_TILE)
        # An odd stride spreads the bitmaps over all sets of the cache.
        stride = (min(max(vectors - 1, 0), (stop - start) // BITS) | 1) * WORD_LANES
        while start < stop:
            rows = min(stop - start, 64 * stride)
            size = (rows + BITS - 1) // BITS * WORD_LANES
            tile = _Tile(start, rows, size, stride, bitmaps * stride, plane)
            _fill_bitmaps(chunk, columns, tile, scratch)
            _walk(trie, branch, chunk, tile, scratch, found)
            start += rows


@step
def _deliver(trie: ItemsetTrie, chunk: Chunk, plane: int, scratch: CounterScratch) -> None:
    """LCM's occurrence deliver: a counting sort of the rows by each of their anchors."""
    (offsets, codes), ends, occurrences = chunk.rows, scratch.ends, scratch.occurrences
    anchors, node_starts = trie.branches.anchors, trie.branches.node_starts
    ends[:] = 0
    for at in range(offsets[0], offsets[-1], CELL_LANES):
        lanes = _from_slot(codes, at, offsets[-1], anchors[0])
        while lanes:
            ends[codes[unsigned(at + trailing_zeros(lanes))]] += 1
            lanes &= lanes - 1
    end = branch = 0
    for slot in range(len(ends)):
        if slot == anchors[branch]:
            scratch.starts[branch] = end
            ends[slot], end, branch = end, end + ends[slot], branch + 1
        else:
            ends[slot] = -1
    wants_all = node_starts[branch] > node_starts[branch - 1]
    for row, weight in enumerate(chunk.weights):
        start, stop = signed(offsets[row]), signed(offsets[row + 1])
        if weight >> plane & 1 and stop > start:
            for first in range(start, stop, CELL_LANES):
                lanes = _from_slot(codes, first, stop, anchors[0])
                while lanes:
                    at, lanes = first + trailing_zeros(lanes), lanes & (lanes - 1)
                    slot, last = codes[unsigned(at)], at + 1 if chunk.is_sorted else stop
                    if ends[slot] >= 0:
                        _add_occurrence(occurrences, ends, slot, start, last - start)
            if wants_all:
                _add_occurrence(occurrences, ends, trie.n_slots, start, stop - start)
            if len(scratch.row_at):
                scratch.row_at[start] = row


@inline
def _from_slot(codes: ConstUInt32s, at: int, stop: int, least: int) -> int:
    """A bit for each of the next vector's slots before `stop`, set if it is at least `least`."""
    return ~below(load(codes, at), least) & ((1 << min(stop - at, CELL_LANES)) - 1)


@inline
def _add_occurrence(occurrences: UInt32s, ends: Int64s, slot: int, start: int, length: int) -> None:
    at = unsigned(2 * ends[slot])
    occurrences[at], occurrences[at + unsigned(1)] = start, length
    prefetch(occurrences, at + unsigned(CELL_LANES))
    ends[slot] += 1


@step
def _fill_bitmaps(chunk: Chunk, columns: UInt32s, tile: _Tile, scratch: CounterScratch) -> None:
    words, position, codes = scratch.words, scratch.position, chunk.rows.codes
    occurrences = scratch.occurrences[2 * tile.first :]
    for at in range(0, tile.prefixes, WORD_LANES):
        store(words, at, splat(0))
    for at in range(0, tile.size, WORD_LANES):
        store(words, tile.prefixes + at, splat(-1))
    for column, slot in enumerate(columns):
        position[slot] = (_SPARE_COLUMNS + column) * tile.stride
    for row in range(tile.rows):
        ahead = unsigned(2 * (row + _ROWS_AHEAD))
        prefetch(codes, occurrences[ahead])
        prefetch(codes, unsigned(occurrences[ahead]) + occurrences[ahead + unsigned(1)])
        word, bit = unsigned(row >> 6), 1 << (row & 63)
        at = unsigned(occurrences[unsigned(2 * row)])
        end = at + occurrences[unsigned(2 * row + 1)]
        while at < end:
            words[word + position[codes[at]]] |= bit
            at += unsigned(1)
    for slot in columns:
        position[slot] = slot % _SPARE_COLUMNS * WORD_LANES


@step
def _walk(
    trie: ItemsetTrie,
    branch: int,
    chunk: Chunk,
    tile: _Tile,
    scratch: CounterScratch,
    found: NodeTotals,
) -> None:
    nodes, branches, words = trie.nodes, trie.branches, scratch.words
    node, stop = unsigned(branches.node_starts[branch]), unsigned(branches.node_starts[branch + 1])
    while node < stop:
        parent = tile.prefixes + signed(nodes.depth[node]) * tile.stride
        column = (_SPARE_COLUMNS + signed(nodes.column[node])) * tile.stride
        bits, at = splat(0), 0
        while at < tile.size:
            both = load(words, parent + at) & load(words, column + at)
            store(words, parent + tile.stride + at, both)
            bits = bits + popcount(both)
            at += WORD_LANES
        count = total(bits)
        if not count:
            node = unsigned(nodes.after[node])
            continue
        found.counts[node] += count << tile.plane
        if len(found.values):
            slot = branches.columns[branches.column_starts[branch] + nodes.column[node]]
            value = _add_values(chunk, slot, signed(nodes.depth[node]), tile, scratch)
            found.values[node] += value * (1 << tile.plane)
        if len(found.segments) and found.segments[node] != UNLISTED:
            _list_holders(node, count, parent + tile.stride, tile, scratch, found)
        node += unsigned(1)


@step
def _add_values(chunk: Chunk, slot: int, depth: int, tile: _Tile, scratch: CounterScratch) -> float:
    """The sum, over the rows of the prefix at `depth`, of the values of the path's items."""
    sums, prefix = scratch.sums[depth * tile.rows :], tile.prefixes + (depth + 1) * tile.stride
    occurrences, value = scratch.occurrences[2 * tile.first :], 0.0
    for word in range(tile.size):
        bits = scratch.words[prefix + word]
        while bits:
            row, bits = 64 * word + trailing_zeros(bits), bits & (bits - 1)
            start, length = signed(occurrences[2 * row]), signed(occurrences[2 * row + 1])
            own = chunk.values[start + count_below(chunk.rows.codes, start, length, slot)]
            sums[tile.rows + row] = own + sums[row] if depth else own
            value += sums[tile.rows + row]
    return value


@step
def _list_holders(
    node: int, count: int, prefix: int, tile: _Tile, scratch: CounterScratch, found: NodeTotals
) -> None:
    holders, segment = found.holders, signed(found.holders[0])
    if segment + 2 + count > len(holders):
        return
    holders[0], holders[segment + 1] = segment + 2 + count, count
    holders[segment], found.segments[node] = found.segments[node], segment
    occurrences, listed = scratch.occurrences[2 * tile.first :], unsigned(segment + 2)
    for word in range(tile.size):
        bits = scratch.words[unsigned(prefix + word)]
        while bits:
            row, bits = 64 * word + trailing_zeros(bits), bits & (bits - 1)
            holders[listed] = scratch.row_at[occurrences[unsigned(2 * row)]]
            listed += unsigned(1)
