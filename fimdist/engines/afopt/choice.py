"""The adaptive choice of a representation for each conditional database."""

from fimdist.core.jit.arrays import ConstUInt32s
from fimdist.core.jit.compiler import step
from fimdist.core.jit.vectors import WORD_LANES
from fimdist.engines.afopt import arrays, tree
from fimdist.engines.closure import found_sets
from fimdist.engines.database.rows import FEWEST_MERGED, Shape, measure, sort_rows
from fimdist.engines.representations import bitmaps, buckets, pairs
from fimdist.engines.search.node import counts_below
from fimdist.engines.search.state import (
    ADAPTIVE,
    ARRAYS,
    BITMAPS,
    BUCKETS,
    NO_LIMIT,
    TREE,
    Record,
    Search,
)

# `python -m benchmarks representations` sets the outcome of these beside each representation alone.
_BUCKETS_PER_ROW = 4  # the transform adds about so many in the time that a row takes
LONG_ROW = 128  # projecting a row costs its length squared
_COUNTS_PER_MERGE = 10_000  # a row's hash and cache miss cost as much as its bit in so many counts
# What the next level costs, in steps of one bitmap vector. They are rough: halving or doubling
# those of gathering changed little in timings.
_COUNT_OVERHEAD, _PAIR, _OCCURRENCE, _BRANCH = 3, 2.5, 20, 250
_TABLE_CELL, _TABLE_PAIR, _TABLE_ITEM = 0.25, 1, 4
# Many rows that have merged well, at a threshold far below them, merge further by push-right.
_WIDE_ROWS, _THIN_ROWS, _WELL_MERGED = 100_000, 64, 4


@step
def represent(search: Search, depth: int, start: int, end: int) -> None:
    """Give frame `depth` the packed rows in cells[start:end] as its database."""
    frame, goal = search.frames[depth], search.goal
    rows, planes = search.cells[start:end], search.scratch.planes
    frame.top, planes[:] = end, 0
    shape = measure(rows, planes)
    kind = choose(search, frame, shape, bitmaps.words_for(planes))
    can_store = frame.witnessed and frame.next == frame.n_items and goal.max_length == NO_LIMIT
    if can_store and (kind == TREE or goal.always_store):
        found_sets.start(search, depth)
    if kind == BUCKETS and buckets.fit(search, frame):
        buckets.build(search, frame, rows)
    elif kind == BITMAPS and begin_bitmaps(search, frame, shape):
        fill_bitmaps(search, frame, rows)
    else:
        if depth:  # the first frame's rows are loaded in order
            sort_rows(search.cells, start, end, search.scratch.run)
        if kind == TREE and not frame.witnessed and tree.fits(search, frame, rows):
            tree.build(search, frame, rows)
        else:
            arrays.build(search, frame, start, end)


@step
def choose(search: Search, frame: Record, shape: Shape, size: int) -> int:
    """The cheapest representation of such rows, whose bitmaps would have `size` words."""
    if search.goal.representation != ADAPTIVE:
        return search.goal.representation
    if _suits_buckets(frame, shape.rows):
        return BUCKETS
    if frame.is_root and shape.items < LONG_ROW * shape.rows:
        return ARRAYS  # a task's rows are those of many branches, and would make wide bitmaps
    sides = 2 if frame.witnessed else 1
    gathering = shape.pairs * sides * _PAIR + shape.items * _OCCURRENCE + frame.n_items * _BRANCH
    clearing = frame.n_items * size / WORD_LANES
    counting = _intersecting(frame, size)
    if _has_room_for_pairs(search, frame, size):
        counting = min(counting, _pair_counting(frame, shape) + clearing)
    if clearing + counting > gathering:
        return ARRAYS
    is_wide = shape.rows > max(_WIDE_ROWS, _THIN_ROWS * search.goal.min_count)
    return TREE if is_wide and shape.rows * _WELL_MERGED < frame.count else BITMAPS


@step
def begin_bitmaps(search: Search, frame: Record, shape: Shape) -> bool:
    """Lay out bitmaps for scratch.planes if they fit, and a table of pairs if that pays."""
    size = bitmaps.words_for(search.scratch.planes)
    if frame.top + bitmaps.cells_needed(frame.n_items, size) > len(search.cells):
        return False
    pays = _pair_counting(frame, shape) < _intersecting(frame, size)
    has_pairs = pays and _has_room_for_pairs(search, frame, size)
    bitmaps.lay_out(search, frame, size, search.scratch.planes)
    if has_pairs:
        pairs.lay_out(search.cells, frame)
    return True


@step
def fill_bitmaps(search: Search, frame: Record, rows: ConstUInt32s) -> None:
    bitmaps.add_rows(search.words, frame, rows, search.scratch.planes)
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
def _has_room_for_pairs(search: Search, frame: Record, size: int) -> bool:
    needed = bitmaps.cells_needed(frame.n_items, size) + pairs.cells_needed(frame.n_items)
    return frame.top + needed <= len(search.cells) and frame.count < 2**32


@step
def _intersecting(frame: Record, size: int) -> float:
    tests = frame.n_items * (frame.next + 1) / (1 if frame.witnessed else 2)
    return tests * (size / WORD_LANES + _COUNT_OVERHEAD)


@step
def _pair_counting(frame: Record, shape: Shape) -> float:
    added = shape.pairs * (2 if frame.witnessed else 1)
    return frame.n_items**2 * _TABLE_CELL + added * _TABLE_PAIR + shape.items * _TABLE_ITEM
