"""Weighted transactions in two layouts, and the steps from one to the other.

`Baskets` keep all items in one flat array, so counting and recoding them takes no branch per row.
Packed rows keep each row together, so fetching one by its position takes one cache miss:

    length weight item item item | length weight item | ...      all uint32

Their items ascend, except on the way from baskets to a representation that needs no order.
"""

from typing import NamedTuple

import numpy as np

from fimdist.jit.arrays import ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.jit.compiler import anywhere, inline, step, view
from fimdist.jit.hashing import GOLDEN
from fimdist.jit.runs import copy_run, sort_run
from fimdist.jit.vectors import (
    CELL_LANES,
    SLACK,
    below,
    first,
    load,
    total,
    trailing_zeros,
)

HEADER = 2
DROPPED = np.uint32(2**32 - 1)
FEWEST_MERGED = 512  # fewer rows fit one vector as they are
_DENSE = 8  # rows that hold under an eighth of the items are seldom equal
_TILE = 1024  # baskets recoded at a time, so that their scratch stays in the cache
_SCRATCH_ITEMS = 1 << 16
_LENGTHS, _FEWEST_ORDERED = 64, 128  # ordering fewer baskets costs more than its counters
_HEAVIEST = 2**32 - 1
_ALL_LANES = (1 << CELL_LANES) - 1
_LANE_FACTORS = np.random.RandomState(1).randint(2**32, size=CELL_LANES, dtype=np.uint32) | 1


class Baskets(NamedTuple):
    """Room for transactions: basket b is items[offsets[b]:offsets[b + 1]], in any order."""

    offsets: UInt32s
    weights: UInt32s
    items: UInt32s
    chosen: UInt32s  # the baskets that `recode` leaves to `pack`
    scratch: UInt32s

    @classmethod
    def allocate(cls, baskets: int, items: int, longest: int) -> "Baskets":
        scratch = max(min(items, _SCRATCH_ITEMS), longest) + 1
        sizes = (baskets + 1, baskets, items + SLACK, baskets, scratch)
        room = cls(*(np.empty(size, np.uint32) for size in sizes))
        room.offsets[0] = 0
        return room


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


@inline
def has_room(baskets: Baskets, n: int, length: int) -> bool:
    """Whether a basket of this length fits after the first n."""
    return n < len(baskets.weights) and baskets.offsets[unsigned(n)] + length + SLACK <= len(
        baskets.items
    )


@inline
def add_basket(
    baskets: Baskets, n: int, items: ConstUInt32s, start: int, length: int, weight: int
) -> None:
    """Make items[start:start + length] basket n."""
    to = signed(baskets.offsets[unsigned(n)])
    copy_run(items, start, length, baskets.items, to)
    baskets.weights[unsigned(n)] = weight
    baskets.offsets[unsigned(n + 1)] = to + length


@step
def count_items(baskets: Baskets, n: int, counts: Int64s) -> None:
    """Most baskets weigh 1, so one flat pass does nearly all."""
    offsets, items = baskets.offsets, baskets.items
    for item in items[: offsets[n]]:
        counts[item] += 1
    for basket, weight in enumerate(baskets.weights[:n]):
        if weight != 1:
            for item in items[offsets[basket] : offsets[basket + 1]]:
                counts[item] += weight - 1


@step
def recode(baskets: Baskets, n: int, codes: ConstUInt32s) -> int:
    """Rename the items in place, less those coded DROPPED, and return how many baskets to pack.

    The counts of single items are known by now, so only baskets that still hold a pair matter.
    """
    offsets, kept_before = baskets.offsets, baskets.scratch
    tile = done = kept = chosen = 0
    while tile < n:
        stop = min(tile + _TILE, n)
        while offsets[stop] - done >= len(kept_before):
            stop = (tile + stop + 1) // 2
        begun, done, first_chosen = done, signed(offsets[stop]), chosen
        _keep_coded(baskets.items[begun:done], codes, baskets.items, kept, kept_before)
        for basket in range(tile, stop):
            end = signed(kept_before[unsigned(offsets[unsigned(basket + 1)] - begun)])
            offsets[unsigned(basket + 1)], baskets.chosen[unsigned(chosen)] = end, basket
            chosen, kept = chosen + (end - kept >= 2), end
        if chosen - first_chosen >= _FEWEST_ORDERED:
            _order_by_length(offsets, baskets.chosen[first_chosen:chosen], baskets.scratch)
        tile = stop
    return chosen


@step
def _keep_coded(
    items: UInt32s, codes: ConstUInt32s, target: UInt32s, start: int, kept_before: UInt32s
) -> None:
    """Write the items' codes from target[start] on, and for each item where that had got to."""
    kept = unsigned(start)
    for at in range(unsigned(len(items))):
        code = codes[items[at]]
        kept_before[at], target[kept] = kept, code
        kept += unsigned(code != DROPPED)
    kept_before[len(items)] = kept


@step
def _order_by_length(offsets: UInt32s, chosen: UInt32s, room: UInt32s) -> None:
    """A counting sort. Each later loop over a row's items then ends where the CPU expects."""
    starts, ordered, end = room[:_LENGTHS], room[_LENGTHS:], 0
    starts[:] = 0
    for basket in chosen:
        starts[_length_class(offsets, basket)] += 1
    for length, n in enumerate(starts):
        starts[length], end = end, end + n
    for basket in chosen:
        length = _length_class(offsets, basket)
        ordered[starts[length]] = basket
        starts[length] += 1
    for at in range(len(chosen)):
        chosen[at] = ordered[at]


@inline
def _length_class(offsets: UInt32s, basket: int) -> int:
    return unsigned(min(signed(offsets[unsigned(basket + 1)] - offsets[basket]), _LENGTHS - 1))


@inline
def pack(
    baskets: Baskets, chosen: int, cells: UInt32s, end: int, recent: UInt32s, sort: bool
) -> int:
    """Append the chosen baskets to cells[:end] as rows; return the new end, or -1 if full.

    Bitmaps and buckets take rows unsorted, which saves a branch that cannot be predicted.
    """
    for basket in baskets.chosen[:chosen]:
        start = signed(baskets.offsets[basket])
        length = baskets.offsets[basket + 1] - start
        if end + HEADER + length + SLACK > len(cells):
            return -1
        if sort:
            sort_run(baskets.items, start, length, cells, end + HEADER)
        else:
            copy_run(baskets.items, start, length, cells, end + HEADER)
        end = close_row(cells, end, length, baskets.weights[basket], recent)
    return end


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
        twin = signed(recent[entry])
        if (
            twin != DROPPED
            and row_length(cells, twin) == length
            and _equal_runs(cells, twin + HEADER, at + HEADER, length)
            and row_weight(cells, twin) + weight <= _HEAVIEST
        ):
            cells[unsigned(twin + 1)] += weight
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
    equal = _ALL_LANES
    for done in range(0, length, CELL_LANES):
        equal &= below(first(load(cells, one + done) ^ load(cells, other + done), length - done), 1)
    return equal == _ALL_LANES
