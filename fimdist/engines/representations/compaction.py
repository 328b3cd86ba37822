"""Giving a node bitmaps of its own, with a bit for only those rows that its prefix selects.

    prefix  0 1 0 0 1 0 0 1
    item    1 1 0 1 0 0 1 1   ->   1 0 1

A subtree otherwise counts over the whole width of its ancestor's bitmaps, however few rows it has.
Where many of those rows are equal, reduction.py merges them instead.
"""

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import WORD_LANES, popcount, trailing_zeros
from fimdist.engines.representations import bitmaps, reduction
from fimdist.engines.search.node import columns_of, counts_below
from fimdist.engines.search.state import MAXIMAL, PLANES, Record, Search

_NARROWEST = 4 * WORD_LANES  # the new bitmaps may well take two vectors, and must halve the old
_FEWEST_ITEMS = 4  # fewer have at most four counts below them
_FEWEST_NARROW_ITEMS = 12  # narrow bitmaps repay only thousands of counts, and asking takes time
_LIST_WORD, _PICK_BIT = 4, 1  # rough costs, in steps of one bitmap vector
_AT_ONCE = 4  # bits listed without a branch; a thin prefix seldom has more in a word


@inline
def shrink(search: Search, parent: Record, node: Record) -> None:
    """Compact or reduce the node's bitmaps, if either would save more than it costs."""
    fewest = _FEWEST_ITEMS if node.bitmaps.size >= bitmaps.WIDE else _FEWEST_NARROW_ITEMS
    if node.bitmaps.size >= _NARROWEST and node.n_tail >= fewest:
        _shrink(search, parent, node)


@step
def _shrink(search: Search, parent: Record, node: Record) -> None:
    size, counts = node.bitmaps.size, counts_below(search, node)
    if search.goal.target == MAXIMAL:  # look-ahead skips nearly all of a deep subtree
        counts = min(counts, node.n_items**2)
    if counts < WORD_LANES * _LIST_WORD:  # too few to pay even for listing the rows
        return
    rows = bitmaps.count_rows(search.words, size, node.prefix)
    compacted, by_compacting, by_reducing = rows // 64 + WORD_LANES, 0.0, 0.0
    if 2 * compacted <= size and _fits(search, node, rows):
        cost = size * _LIST_WORD + rows * node.n_items * _PICK_BIT
        by_compacting = counts * (size - compacted) / WORD_LANES - cost
    if counts > reduction.FEWEST_COUNTS and reduction.fits(search, node, rows):
        reduced, cost = reduction.estimate(search, node, rows)
        by_reducing = counts * (size - reduced) / WORD_LANES - cost if 2 * reduced <= size else 0
    if by_reducing > max(by_compacting, 0):
        reduction.reduce(search, node, rows)
    elif by_compacting > 0:
        _compact(search, parent, node)


@inline
def _fits(search: Search, node: Record, rows: int) -> bool:
    size = rows // 64 + WORD_LANES + PLANES  # each plane may end in a word that is nearly empty
    room = len(search.cells) - node.top - rows - _AT_ONCE
    return bitmaps.cells_needed(node.n_items, size) <= room and 64 * node.bitmaps.size <= 2**32


@step
def _compact(search: Search, parent: Record, node: Record) -> None:
    """List the node's rows, then pick their bits out of each of the parent's bitmaps."""
    words, planes, rows = search.words, search.scratch.plane_sizes, search.cells[node.top :]
    n = _list_rows(words, node, rows, planes)
    search.progress[0].work += node.bitmaps.size * _LIST_WORD + n * node.n_items * _PICK_BIT
    node.top += n
    bitmaps.lay_out(search, node)
    while planes[-1] == 0 and len(planes) > 1:
        planes = planes[:-1]
    for column in columns_of(search, node):
        source = words[search.columns[parent.columns + column.slot].at :]
        to, start = column.at, 0
        for size in planes:
            for row in range(start, start + size, 64):
                words[to], to = _pick(source, rows[row : min(row + 64, start + size)]), to + 1
            start += size


@inline
def _list_rows(words: Int64s, node: Record, rows: UInt32s, planes: Int64s) -> int:
    """Write where the prefix has its bits, and return their number; count them by plane too."""
    n, planes[:] = 0, 0
    shifts = words[node.bitmaps.shifts :]
    for at, word in enumerate(words[node.prefix : node.prefix + node.bitmaps.size]):
        end = n + popcount(word)
        planes[unsigned(shifts[at])] += end - n
        while True:
            for ahead in range(_AT_ONCE):
                rows[unsigned(n + ahead)] = 64 * at + trailing_zeros(word)
                word &= word - 1
            n += _AT_ONCE
            if n >= end:
                break
        n = end
    return n


@inline
def _pick(bitmap: Int64s, rows: ConstUInt32s) -> int:
    word = 0
    for bit, row in enumerate(rows):
        word |= (bitmap[row >> 6] >> signed(row & 63) & 1) << bit
    return word
