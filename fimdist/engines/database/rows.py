"""Packed rows: weighted transactions that each lie in one piece, and the merging of equal ones.

    length weight item item item | length weight item | ...      all uint32

Their items ascend, except on the way to a representation that needs no order.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step, view
from fimdist.core.jit.hashing import GOLDEN
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.core.jit.vectors import (
    ALL_CELLS,
    CELL_LANES,
    below,
    first,
    load,
    prefetch,
    total,
    trailing_zeros,
)

HEADER = 2
DROPPED = np.uint32(2**32 - 1)
FEWEST_MERGED = 512  # the bitmap of fewer rows is one vector already
_DENSE = 8  # rows that hold under an eighth of the items are seldom equal
_HEAVIEST = 2**32 - 1
_LANE_FACTORS = np.random.RandomState(1).randint(2**32, size=CELL_LANES, dtype=np.uint32) | 1


@inline
def row_length(cells: ConstUInt32s, at: int) -> int:
    return signed(cells[unsigned(at)])


@inline
def row_weight(cells: ConstUInt32s, at: int) -> int:
    return signed(cells[unsigned(at + 1)])


@view
def row_items(cells: ConstUInt32s, at: int) -> ConstUInt32s:
    return cells[at + HEADER : row_end(cells, at)]


@inline
def row_end(cells: ConstUInt32s, at: int) -> int:
    return at + HEADER + row_length(cells, at)


@inline
def prefetch_row(cells: ConstUInt32s, at: int) -> None:
    """Even a short row often lies on two cache lines."""
    prefetch(cells, at)
    prefetch(cells, at + CELL_LANES)


class Packing(NamedTuple):
    """Where rows go. Bitmaps and buckets take them unsorted, which saves the sort."""

    cells: UInt32s
    recent: UInt32s  # for merging equal rows: see `close_row`
    sort: bool


class Shape(NamedTuple):
    rows: int
    items: int
    pairs: int


@step
def measure(cells: ConstUInt32s, planes: Int64s) -> Shape:
    """The size of some rows, which are also added to `planes`."""
    rows = items = squares = at = 0
    while at < len(cells):
        length = row_length(cells, at)
        rows, items, squares = rows + 1, items + length, squares + length * length
        add_to_planes(planes, row_weight(cells, at))
        at += HEADER + length
    return Shape(rows, items, (squares - items) // 2)


@inline
def add_to_planes(planes: Int64s, weight: int) -> None:
    """Add one to planes[b] for each bit b that is set in a row's weight."""
    planes[0] += weight & 1
    weight &= ~1
    while weight:
        planes[trailing_zeros(weight)] += 1
        weight &= weight - 1


@step
def sort_rows(cells: UInt32s, row: int, end: int, room: UInt32s) -> None:
    while row < end:
        copy_run(cells, row + HEADER, row_length(cells, row), room, 0)
        sort_run(room, 0, row_length(cells, row), cells, row + HEADER)
        row = row_end(cells, row)


@inline
def close_row(cells: UInt32s, at: int, length: int, weight: int, recent: UInt32s) -> int:
    """Finish the row whose items are in place at `at`, and return where the next one goes.

    `recent` holds row positions by hash, or is empty to merge nothing. A row equal to the one
    found there only adds its weight. A collision forgets a row, which costs room but no count.
    """
    if len(recent):
        entry = _hash_run(cells, at + HEADER, length) & unsigned(len(recent) - 1)
        equal = signed(recent[entry])
        if (
            equal != DROPPED
            and row_length(cells, equal) == length
            and _equal_runs(cells, equal + HEADER, at + HEADER, length)
            and row_weight(cells, equal) + weight <= _HEAVIEST
        ):
            cells[unsigned(equal + 1)] += weight
            return at
        recent[entry] = at
    cells[unsigned(at)], cells[unsigned(at + 1)] = length, weight
    return at + HEADER + length


@anywhere
def is_dense(rows: int, n_items: int, items: int) -> bool:
    return items * _DENSE >= rows * n_items


@anywhere
def start_merging(room: UInt32s, rows: int, n_items: int, items: int) -> int:
    """Clear a `recent` table in `room`, and return its size: 0 if rows are too few or sparse."""
    if rows < FEWEST_MERGED or not is_dense(rows, n_items, items):
        return 0
    size = 1
    while size < 2 * rows and 2 * size <= len(room):
        size *= 2
    room[:size] = DROPPED
    return size


@inline
def _hash_run(cells: ConstUInt32s, start: int, length: int) -> np.uint64:
    mixed = unsigned(length)
    for done in range(0, length, CELL_LANES):
        mixed += total(first(load(cells, start + done), length - done) * load(_LANE_FACTORS, 0))
        mixed *= GOLDEN
    return mixed >> unsigned(32)


@inline
def _equal_runs(cells: ConstUInt32s, one: int, other: int, length: int) -> bool:
    equal = ALL_CELLS
    for done in range(0, length, CELL_LANES):
        equal &= below(first(load(cells, one + done) ^ load(cells, other + done), length - done), 1)
    return equal == ALL_CELLS
