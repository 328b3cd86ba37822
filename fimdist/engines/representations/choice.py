"""The adaptive choice of a representation for each conditional database."""

from fimdist.core.jit.arrays import ConstUInt32s
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import WORD_LANES
from fimdist.engines.database.rows import FEWEST_MERGED, Shape, measure, sort_rows
from fimdist.engines.representations import bitmaps, buckets, pairs, row_arrays
from fimdist.engines.search.horizontal import look_ahead
from fimdist.engines.search.node import counts_below, items_needed
from fimdist.engines.search.state import (
    ADAPTIVE,
    ARRAYS,
    BITMAPS,
    BUCKETS,
    BY_ELIMINATED,
    MAXIMAL,
    Record,
    Search,
)

# `python -m benchmarks representations` sets the outcome of these beside each representation alone.
_BUCKETS_PER_ROW = 4  # summing about so many buckets takes as long as reading one row
LONG_ROW = 128  # projecting a row costs its length squared
DENSE_SHARE = 0.25  # of the items, in a row; at a twelfth, bitmaps and row queues measured level
_COUNTS_PER_MERGE = 10_000  # a row's hash and cache miss cost as much as its bit in so many counts
_SHORTEST_PRUNED = 4  # so few missing items leave too little below for arrays to prune
# What the next level costs, in steps of one bitmap vector. They are rough: halving or doubling
# those of gathering changed little in timings.
_COUNT_OVERHEAD, _PAIR, _OCCURRENCE, _BRANCH = 3, 2.5, 20, 250
_TABLE_CELL, _TABLE_PAIR, _TABLE_ITEM = 0.25, 1, 4


@inline
def take_rows(search: Search, depth: int, end: int) -> bool:
    """As `represent`, unless look-ahead ends the node; return whether to search below it."""
    if look_ahead(search, depth, end):
        return False
    represent(search, depth, end)
    return True


@step
def represent(search: Search, depth: int, end: int) -> None:
    """Give the frame the packed rows in cells[frame.top:end] as its database, if that fits."""
    frame, planes = search.frames[depth], search.scratch.plane_sizes
    start, frame.top, planes[:] = frame.top, end, 0
    shape = measure(search.cells[start:end], planes)
    chosen = choose(search, frame, shape, bitmaps.words_for(planes))
    if chosen == BUCKETS and buckets.fit(search, end, frame.n_items):
        buckets.build(search, frame, start, end, frame.n_items)
    elif chosen == BITMAPS and begin_bitmaps(search, frame, shape):
        fill_bitmaps(search, frame, search.cells[start:end])
    else:
        if depth:  # the first frame's rows are loaded in order
            sort_rows(search.cells, start, end, search.scratch.run)
        row_arrays.build(search, frame, start, end)


@step
def choose(search: Search, frame: Record, shape: Shape, size: int) -> int:
    """The cheapest representation of such rows, whose bitmaps would have `size` words."""
    if search.forced != ADAPTIVE:
        return search.forced
    if _suits_buckets(frame, shape.rows):
        return BUCKETS
    if _prunes_by_length(search, frame, shape):
        return ARRAYS
    if frame.is_root and _reduces_branches(search, frame, shape):
        return BITMAPS
    if frame.is_root and shape.items < LONG_ROW * shape.rows:
        return ARRAYS  # a task's rows are those of many branches, and would make wide bitmaps
    gathering = shape.pairs * _sides(frame) * _PAIR + shape.items * _OCCURRENCE
    gathering += frame.n_items * _BRANCH
    clearing = frame.n_items * size / WORD_LANES
    counting = _intersecting(frame, size)
    if _has_room_for_pairs(search, frame, size):
        counting = min(counting, _pair_counting(frame, shape) + clearing)
    return ARRAYS if clearing + counting > gathering else BITMAPS


@step
def begin_bitmaps(search: Search, frame: Record, shape: Shape) -> bool:
    """Lay out bitmaps for scratch.plane_sizes if they fit, and a table of pairs if that pays."""
    size = bitmaps.words_for(search.scratch.plane_sizes)
    if frame.top + bitmaps.cells_needed(frame.n_items, size) > len(search.cells):
        return False
    pays = _pair_counting(frame, shape) < _intersecting(frame, size)
    has_pairs = pays and _has_room_for_pairs(search, frame, size)
    bitmaps.lay_out(search, frame)
    if has_pairs:
        pairs.lay_out(search.cells, frame)
    return True


@step
def fill_bitmaps(search: Search, frame: Record, rows: ConstUInt32s) -> None:
    bitmaps.add_rows(search.words, frame, rows, search.scratch.plane_ends)
    if frame.pairs:
        pairs.add_rows(search.cells, frame, rows)


@step
def merging_pays(search: Search, node: Record, rows: int) -> bool:
    """Whether so many counts lie ahead that it is worth finding the equal rows first."""
    if rows < FEWEST_MERGED or _suits_buckets(node, rows):
        return False
    return counts_below(search, node) > _COUNTS_PER_MERGE


@step
def _suits_buckets(frame: Record, rows: int) -> bool:
    return frame.n_items <= buckets.MOST_ITEMS and 1 << frame.n_items <= _BUCKETS_PER_ROW * rows


@step
def _reduces_branches(search: Search, frame: Record, shape: Shape) -> bool:
    """For dense rows, reducing a branch's bitmaps is quicker than gathering and merging its rows.

    Look-ahead hides how large a maximal search will be, and so whether a reduction would pay.
    """
    is_dense = shape.items >= DENSE_SHARE * frame.n_items * shape.rows
    return is_dense and search.goal.target != MAXIMAL


@step
def _prunes_by_length(search: Search, frame: Record, shape: Shape) -> bool:
    """Whether many rows will turn out too short for `min_length`, which bitmaps cannot see.

    In dense rows the length of the tail tells nearly as much.
    """
    needed, length = items_needed(search.goal, frame), shape.items / max(shape.rows, 1)
    return needed > _SHORTEST_PRUNED and needed > length / 4 and length < frame.n_items / 2


@step
def _has_room_for_pairs(search: Search, frame: Record, size: int) -> bool:
    needed = bitmaps.cells_needed(frame.n_items, size) + pairs.cells_needed(frame)
    return frame.top + needed <= len(search.cells) and frame.count < 2**32


@step
def _sides(frame: Record) -> int:
    """Where eliminated items stay, each pair is counted in the branches of both its items."""
    return 2 if frame.check == BY_ELIMINATED else 1


@step
def _intersecting(frame: Record, size: int) -> float:
    tests = frame.n_items * (frame.next + 1) * _sides(frame) / 2
    return tests * (size / WORD_LANES + _COUNT_OVERHEAD)


@step
def _pair_counting(frame: Record, shape: Shape) -> float:
    added = shape.pairs * _sides(frame)
    return (
        frame.n_tail * frame.n_items * _TABLE_CELL + added * _TABLE_PAIR + shape.items * _TABLE_ITEM
    )
