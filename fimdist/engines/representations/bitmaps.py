"""A conditional database as one bitmap per item, with a bit for each row.

A row of weight w has a bit in one plane for each set bit of w. Planes are whole words, and `shifts`
gives each word's plane, so a count is the sum of popcount(word) << shift. From word
frame.bitmaps.shifts on, each frame.bitmaps.size words long, which is one word or whole vectors:

    shifts | all rows | slot 0 | slot 1 | ... | the prefix of each deeper node

Only the prefix, the AND of the head's bitmaps, is stored for a node. So a subtree takes one bitmap
a level, and the items' bitmaps stay in the cache. Where few rows are left, see compaction.py.
"""

from typing import Any, NamedTuple

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step
from fimdist.core.jit.vectors import (
    CELL_LANES,
    WORD_LANES,
    below,
    load,
    popcount,
    splat,
    store,
    total,
    trailing_zeros,
)
from fimdist.engines.database.rows import HEADER, row_end, row_weight
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import BITMAPS, PLANES, Record, Search

WIDE = 8 * WORD_LANES  # narrower ones gain nothing from tiles or unshifted words
_TILE_ROWS = 64 * WORD_LANES
_SPARE_BITMAPS = 6  # the shifts, all rows, and prefixes enough to open a few levels


class Width(NamedTuple):
    """What all of a frame's bitmaps share. The first `unshifted` words all lie in plane 0."""

    shifts: int
    size: int
    unshifted: int


@inline
def width_of(frame: Record) -> Width:
    return Width(frame.bitmaps.shifts, frame.bitmaps.size, frame.bitmaps.unshifted)


@inline
def count(words: Int64s, width: Width, prefix: int, column: int) -> int:
    shifts, size, unshifted = width
    if size == 1:
        word = words[unsigned(prefix)] & words[unsigned(column)]
        return popcount(word) << words[unsigned(shifts)]
    weights, at = splat(0), 0
    while at < unshifted:
        weights = weights + popcount(load(words, prefix + at) & load(words, column + at))
        at += WORD_LANES
    while True:
        both = load(words, prefix + at) & load(words, column + at)
        weights = weights + (popcount(both) << load(words, shifts + at))
        at += WORD_LANES
        if at == size:
            return total(weights)


@inline
def count_rows(words: Int64s, size: int, prefix: int) -> int:
    """The bits of a prefix of whole vectors, whatever their planes."""
    bits = splat(0)
    for at in range(prefix, prefix + size, WORD_LANES):
        bits = bits + popcount(load(words, at))
    return total(bits)


@inline
def narrow(words: Int64s, size: int, prefix: int, column: int, to: int) -> int:
    if size == 1:
        words[unsigned(to)] = words[unsigned(prefix)] & words[unsigned(column)]
    else:
        for at in range(0, size, WORD_LANES):
            store(words, to + at, load(words, prefix + at) & load(words, column + at))
    return to


@inline
def covers(words: Int64s, size: int, column: int, rows: int) -> bool:
    """Whether the column has all rows of another bitmap. It stops at the first that it lacks."""
    if size == 1:
        return words[unsigned(rows)] & ~words[unsigned(column)] == 0
    for at in range(0, size, WORD_LANES):
        wanted = load(words, rows + at)
        if _filled_lanes(wanted & load(words, column + at) ^ wanted):
            return False
    return True


@inline
def first_filled(words: Int64s, size: int, bitmap: int) -> int:
    """Which word has the bitmap's first row; 0 if it has none."""
    for at in range(0, size - 1, WORD_LANES):
        filled = _filled_lanes(load(words, bitmap + at))
        if filled:
            return at + trailing_zeros(filled)
    return 0


@inline
def _filled_lanes(vector: Any) -> int:
    return below(vector, 1) ^ (1 << WORD_LANES) - 1


@anywhere
def words_for(planes: Int64s) -> int:
    """The size of a bitmap with so many bits in each plane."""
    size = 0
    for bits in planes:
        size += (bits + 63) // 64
    return 1 if size <= 1 else (size + WORD_LANES - 1) // WORD_LANES * WORD_LANES


@anywhere
def cells_needed(n_items: int, size: int) -> int:
    return 2 * size * (n_items + _SPARE_BITMAPS) + CELL_LANES * (1 + n_items * (size >= WIDE))


@inline
def lay_out(search: Search, frame: Record) -> None:
    """Make empty bitmaps for scratch.plane_sizes, and start scratch.plane_ends."""
    words, sizes, layout = search.words, search.scratch.plane_sizes, frame.bitmaps
    layout.size = size = words_for(sizes)
    layout.unshifted = (sizes[0] - 1) // _TILE_ROWS * WORD_LANES if size >= WIDE else 0
    layout.shifts = shifts = (frame.top + CELL_LANES - 1) // CELL_LANES * WORD_LANES
    frame.representation, frame.prefix = BITMAPS, shifts + size
    frame.top = 2 * (shifts + size * (2 + frame.n_items))
    words[shifts : frame.top // 2] = 0
    words[frame.prefix : frame.prefix + size] = -1
    for slot, column in enumerate(columns_of(search, frame)):
        column.at = shifts + size * (2 + slot)
    word = 0
    for plane in range(PLANES):
        end = word + (sizes[plane] + 63) // 64
        for at in range(word, end):
            words[shifts + at] = plane
        search.scratch.plane_ends[plane], word = 64 * word, end


@step
def add_rows(words: Int64s, frame: Record, rows: ConstUInt32s, plane_ends: Int64s) -> None:
    """Setting a row's bits in wide bitmaps would touch a page for each item. So plane 0 is first
    written to a tile, which has one vector for each item, and copied out when that is full.
    """
    size = frame.bitmaps.size
    bitmaps = words[frame.bitmaps.shifts + 2 * size :]
    tile = words[frame.top // 2 :][: frame.n_items * WORD_LANES * (size >= WIDE)]
    at, tile[:] = 0, 0
    first_plane = plane_ends[0]  # most rows are only in this plane, so it stays in a register
    while at < len(rows):
        weight = row_weight(rows, at)
        if weight & 1:
            if len(tile):
                _set_bits(tile, WORD_LANES, rows, at, first_plane & (_TILE_ROWS - 1))
                if (first_plane + 1) & (_TILE_ROWS - 1) == 0:
                    _empty_tile(tile, bitmaps, size, first_plane)
            else:
                _set_bits(bitmaps, size, rows, at, first_plane)
            first_plane, weight = first_plane + 1, weight - 1
        while weight:
            plane = trailing_zeros(weight)
            _set_bits(bitmaps, size, rows, at, plane_ends[plane])
            plane_ends[plane] += 1
            weight &= weight - 1
        at = row_end(rows, at)
    if first_plane & (_TILE_ROWS - 1):
        _empty_tile(tile, bitmaps, size, first_plane)
    plane_ends[0] = first_plane


@step
def _empty_tile(tile: Int64s, bitmaps: Int64s, size: int, position: int) -> None:
    to = position // _TILE_ROWS * WORD_LANES
    for at in range(0, len(tile), WORD_LANES):
        store(bitmaps, to, load(bitmaps, to) ^ load(tile, at))
        store(tile, at, splat(0))
        to += size


@inline
def _set_bits(bitmaps: Int64s, size: int, rows: ConstUInt32s, row: int, position: int) -> None:
    word, bit = unsigned(position >> 6), 1 << (position & 63)
    at, end = unsigned(row + HEADER), unsigned(row_end(rows, row))
    while at < end:
        bitmaps[word + rows[at] * unsigned(size)] |= bit
        at += unsigned(1)
