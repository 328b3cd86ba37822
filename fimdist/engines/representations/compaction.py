"""Giving a node bitmaps of its own, with a bit for only those rows that its prefix selects.

    prefix  0 1 0 0 1 0 0 1
    item    1 1 0 1 0 0 1 1   ->   1 0 1

A subtree otherwise counts over the whole width of its ancestor's bitmaps, however few rows it has.
"""

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import WORD_LANES, load, popcount, splat, total, trailing_zeros
from fimdist.engines.representations import bitmaps
from fimdist.engines.search.node import columns_of, counts_below
from fimdist.engines.search.state import MAXIMAL, PLANES, Record, Search

_FEWEST_ITEMS = 4  # fewer have at most four counts below them
_LIST_WORD, _PICK_BIT = 4, 1  # rough costs, in steps of one bitmap vector
_AT_ONCE = 4  # bits listed without a branch; a thin prefix seldom has more in a word


@inline
def pays(search: Search, node: Record) -> bool:
    is_worth_a_look = node.bitmaps.size >= bitmaps.WIDE and node.n_tail >= _FEWEST_ITEMS
    return is_worth_a_look and _pays(search, node)


@step
def _pays(search: Search, node: Record) -> bool:
    """Whether bitmaps of half the width or less fit, and would save more than they cost."""
    bits = splat(0)
    for at in range(node.prefix, node.prefix + node.bitmaps.size, WORD_LANES):
        bits = bits + popcount(load(search.words, at))
    rows = total(bits)
    size = rows // 64 + WORD_LANES
    room = len(search.cells) - node.top - rows - _AT_ONCE
    most = size + PLANES  # each plane may end in a word that is nearly empty
    fits = bitmaps.cells_needed(node.n_items, most) <= room and 64 * node.bitmaps.size <= 2**32
    if not fits or 2 * size > node.bitmaps.size:
        return False
    counts = counts_below(search, node)
    if search.goal.target == MAXIMAL:  # look-ahead skips nearly all of a deep subtree
        counts = min(counts, node.n_items**2)
    saved = counts * (node.bitmaps.size - size) / WORD_LANES
    return saved > node.bitmaps.size * _LIST_WORD + rows * node.n_items * _PICK_BIT


@step
def compact(search: Search, parent: Record, node: Record) -> None:
    """List the node's rows, then pick their bits out of each of the parent's bitmaps."""
    words, planes, rows = search.words, search.scratch.plane_sizes, search.cells[node.top :]
    n = _list_rows(words, node, rows, planes)
    search.progress[0].work += node.bitmaps.size * _LIST_WORD + n * node.n_items * _PICK_BIT
    node.top += n
    bitmaps.lay_out(search, node)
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
