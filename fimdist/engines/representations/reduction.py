"""LCM's database reduction, on bitmaps: a node's rows that agree on its items become one.

A few dense items have far fewer combinations than rows. To find the equal ones, the bitmaps are
transposed a tile at a time, so that a row becomes one word, with a bit for each slot:

    tile    64 vectors; before: one for each slot. After: row r of word w is lane w of vector r

From the node's first free word on:  tile | distinct rows | their weights | bitmaps | more tiles
"""

import math

from fimdist.core.jit.arrays import Int64s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.hashing import GOLDEN
from fimdist.core.jit.vectors import (
    BITS,
    CELL_LANES,
    WORD_LANES,
    load,
    splat,
    store,
    trailing_zeros,
)
from fimdist.engines.representations import bitmaps
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import PLANES, FrameColumns, Record, Search

MOST_ITEMS = 64
_TILE = BITS  # words
# Costs in steps of one bitmap vector: to transpose a tile, to look a row up, to write a new one.
_TILE_COST, _ROW_COST, _DISTINCT_COST = 400, 6, 15
FEWEST_COUNTS = _TILE_COST  # fewer cannot pay for transposing
# The number of distinct rows, against the number of typical ones that the entropy gives.
_DISTINCT_PER_TYPICAL = 2
_BITS_PER_ROW = 1.5  # a merged row has a bit in one plane for each set bit of its weight


@step
def estimate(search: Search, node: Record, rows: int) -> tuple[float, float]:
    """The words that each reduced bitmap would take, and what reducing would cost."""
    entropy = 0.0
    for column in columns_of(search, node):
        share = column.count / node.count
        entropy -= share * math.log(share) + (1 - share) * math.log(1 - share)
    distinct = 1 / (1 / rows + math.exp(-entropy) / _DISTINCT_PER_TYPICAL)
    cost = (
        node.bitmaps.size / WORD_LANES * _TILE_COST + rows * _ROW_COST + distinct * _DISTINCT_COST
    )
    return min(rows, distinct * _BITS_PER_ROW) / 64 + WORD_LANES, cost


@inline
def fits(search: Search, node: Record, rows: int) -> bool:
    """Merging adds no bit, but each plane may end in a word that is nearly empty."""
    size = rows // 64 + PLANES + 2 * WORD_LANES
    words = 2 * (_TILE + rows + WORD_LANES) + 64 * size
    room = len(search.cells) - node.top - 2 * words
    is_narrow = node.n_items <= MOST_ITEMS and node.count < 2**PLANES
    return is_narrow and bitmaps.cells_needed(node.n_items, size) <= room


@step
def reduce(search: Search, node: Record, rows: int) -> None:
    """Give the node bitmaps of the distinct ones among the `rows` that its prefix selects."""
    room = search.words[(node.top + CELL_LANES - 1) // CELL_LANES * WORD_LANES :]
    tile, distinct, weights = room[:_TILE], room[_TILE:], room[_TILE + rows + 1 :]
    n = _merge_rows(
        search, node, tile, distinct, weights, min(2 * rows, len(search.scratch.recent))
    )
    sizes, n_planes = search.scratch.plane_sizes, 0
    sizes[:] = 0
    while node.count >> n_planes:
        bits = 0
        for weight in weights[:n]:
            bits += weight >> n_planes & 1
        sizes[n_planes], n_planes = bits, n_planes + 1
    sizes[0] = max(sizes[0], 65)  # so that a bitmap is whole vectors
    node.top += 2 * (WORD_LANES + _TILE + rows + 1 + n)
    bitmaps.lay_out(search, node)
    tiles = search.words[node.top // 2 :][: 64 * node.bitmaps.size + _TILE]
    tiles[:] = 0
    for plane in range(n_planes):
        if sizes[plane]:
            _place_rows(tiles, distinct[:n], weights, plane, search.scratch.plane_ends[plane])
    for at in range(0, node.bitmaps.size, WORD_LANES):
        _transpose(tiles[64 * at :])
        for slot, column in enumerate(columns_of(search, node)):
            store(search.words, column.at + at, load(tiles, 64 * at + WORD_LANES * slot))
    search.progress[0].work += _ROW_COST * rows + _DISTINCT_COST * n


@inline
def _merge_rows(
    search: Search, node: Record, tile: Int64s, distinct: Int64s, weights: Int64s, entries: int
) -> int:
    """List the distinct rows with their weights, and return their number.

    A collision in the hash table only lists a row twice. So does any leftover in it, which is why
    the table needs no clearing.
    """
    words, table, n = search.words, search.scratch.recent, unsigned(0)
    for at in range(0, node.bitmaps.size, WORD_LANES):
        _fill_tile(tile, words, columns_of(search, node), at)
        _transpose(tile)
        for lane in range(WORD_LANES):
            selected = words[unsigned(node.prefix + at + lane)]
            weight = 1 << words[unsigned(node.bitmaps.shifts + at + lane)]
            while selected:
                row = tile[unsigned(WORD_LANES * trailing_zeros(selected) + lane)]
                entry = (unsigned(row) * GOLDEN >> unsigned(32)) * unsigned(entries) >> unsigned(32)
                distinct[n], weights[n] = row, 0
                equal = min(unsigned(table[entry]), n)
                equal = n - (n - equal) * unsigned(distinct[equal] == row)
                table[entry], n = equal, n + unsigned(equal == n)
                weights[equal] += weight
                selected &= selected - 1
    return signed(n)


@inline
def _fill_tile(tile: Int64s, words: Int64s, columns: FrameColumns, at: int) -> None:
    for slot, column in enumerate(columns):
        store(tile, WORD_LANES * slot, load(words, column.at + at))
    for slot in range(len(columns), MOST_ITEMS):
        store(tile, WORD_LANES * slot, splat(0))


@inline
def _place_rows(tiles: Int64s, rows: Int64s, weights: Int64s, plane: int, position: int) -> None:
    """Put the rows that have a bit in the plane where transposing takes them to that position."""
    for at, row in enumerate(rows):
        is_in = weights[at] >> plane & 1
        word, bit = position >> 6, position & 63
        tiles[unsigned((position & -_TILE) + bit * WORD_LANES + word % WORD_LANES)] = row * is_in
        position += is_in


@step
def _transpose(tile: Int64s) -> None:
    """Eight squares of 64 by 64 bits, one in each lane: swap ever smaller blocks of them."""
    width, low = 32, 2**32 - 1
    while width:
        shift, mask = splat(width), splat(low)
        for pair in range(32):
            one = (pair + (pair & -width)) * WORD_LANES
            other = one + width * WORD_LANES
            above, below = load(tile, one), load(tile, other)
            swapped = (above >> shift ^ below) & mask
            store(tile, one, above ^ swapped << shift)
            store(tile, other, below ^ swapped)
        width >>= 1
        low ^= low << width
