"""Weighted rows with all their items in one flat array, on their way to being packed.

Counting and recoding them takes no branch for each row, as it would for packed rows.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.coded import ListsBuffer
from fimdist.core.jit.arrays import ConstUInt32s, Int32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step, view
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.rows import DROPPED, HEADER, Packing, close_row

_BATCH = 1024  # rows recoded at a time, so that their scratch stays in the cache
_SCRATCH_ITEMS = 1 << 16
_LENGTHS, _FEWEST_ORDERED = 64, 128  # ordering fewer rows costs more than clearing its counters


class FlatRows(NamedTuple):
    items: ListsBuffer  # in any order
    weights: UInt32s
    chosen: UInt32s  # the rows that `recode` leaves to `pack`
    scratch: UInt32s

    @classmethod
    def allocate(cls, rows: int, items: int, longest: int) -> "FlatRows":
        weights, chosen = np.empty((2, rows), np.uint32)
        scratch = cls.allocate_scratch(items, longest)
        return cls(ListsBuffer.allocate(rows, items + SLACK), weights, chosen, scratch)

    @staticmethod
    def allocate_scratch(items: int, longest: int) -> UInt32s:
        return np.empty(max(min(items, _SCRATCH_ITEMS), longest) + 1, np.uint32)


@view
def all_items(rows: FlatRows, n: int) -> UInt32s:
    """The items of the first n rows."""
    return rows.items.codes[: unsigned(rows.items.offsets[unsigned(n)])]


@inline
def add_row(
    rows: FlatRows, n: int, cells: ConstUInt32s, start: int, length: int, weight: int
) -> bool:
    """Make cells[start:start + length] row n, or return False if there is no room."""
    offsets, items = rows.items
    to = signed(offsets[unsigned(n)])
    if n >= len(rows.weights) or to + length + SLACK > len(items):
        return False
    copy_run(cells, start, length, items, to)
    rows.weights[unsigned(n)], offsets[unsigned(n + 1)] = weight, to + length
    return True


@step
def count_items(rows: FlatRows, n: int, counts: Int64s) -> None:
    """Most rows weigh 1, so one flat pass does nearly all."""
    offsets, items = rows.items
    for item in items[: offsets[n]]:
        counts[item] += 1
    for row, weight in enumerate(rows.weights[:n]):
        if weight != 1:
            for item in items[offsets[row] : offsets[row + 1]]:
                counts[item] += weight - 1


@step
def recode(rows: FlatRows, n: int, codes: ConstUInt32s, shortest: int = 2) -> int:
    """Rename the items in place, less those coded DROPPED, and return how many rows to pack.

    The counts of single items are known by now, so only rows that still hold a pair matter, and
    of those only the ones with `shortest` items or more.
    """
    (offsets, items), kept_before = rows.items, rows.scratch
    first = done = kept = chosen = 0
    while first < n:
        stop = min(first + _BATCH, n)
        while offsets[stop] - done >= len(kept_before):
            stop = (first + stop + 1) // 2
        begun, done, chosen_before = done, signed(offsets[stop]), chosen
        _keep_coded(items[begun:done], codes, items, kept, kept_before)
        for row in range(first, stop):
            end = signed(kept_before[unsigned(offsets[unsigned(row + 1)] - begun)])
            offsets[unsigned(row + 1)], rows.chosen[unsigned(chosen)] = end, row
            chosen, kept = chosen + (end - kept >= max(2, shortest)), end
        if chosen - chosen_before >= _FEWEST_ORDERED:
            _order_by_length(offsets, rows.chosen[chosen_before:chosen], rows.scratch)
        first = stop
    return chosen


@step
def _keep_coded(
    items: UInt32s, codes: ConstUInt32s, target: UInt32s, start: int, kept_before: UInt32s
) -> None:
    """Write the items' codes from target[start] on. kept_before[i] is where item i's would go."""
    kept = unsigned(start)
    for at in range(unsigned(len(items))):
        code = codes[items[at]]
        kept_before[at], target[kept] = kept, code
        kept += unsigned(code != DROPPED)
    kept_before[len(items)] = kept


@step
def _order_by_length(offsets: Int32s, chosen: UInt32s, room: UInt32s) -> None:
    """A counting sort, so that the CPU predicts the end of each later loop over a row's items."""
    starts, ordered, end = room[:_LENGTHS], room[_LENGTHS:], 0
    starts[:] = 0
    for row in chosen:
        starts[_length_class(offsets, row)] += 1
    for length, n in enumerate(starts):
        starts[length], end = end, end + n
    for row in chosen:
        length = _length_class(offsets, row)
        ordered[starts[length]] = row
        starts[length] += 1
    for at in range(len(chosen)):
        chosen[at] = ordered[at]


@inline
def _length_class(offsets: Int32s, row: int) -> int:
    return unsigned(min(signed(offsets[unsigned(row + 1)] - offsets[row]), _LENGTHS - 1))


@inline
def pack(rows: FlatRows, chosen: int, into: Packing, end: int) -> int:
    """Append the chosen rows to into.cells[:end]; return the new end, or -1 if it is full."""
    (offsets, items), (cells, recent, sort) = rows.items, into
    for row in rows.chosen[:chosen]:
        start = signed(offsets[row])
        length = offsets[unsigned(row + 1)] - start
        if end + HEADER + length + SLACK > len(cells):
            return -1
        if sort:
            sort_run(items, start, length, cells, end + HEADER)
        else:
            copy_run(items, start, length, cells, end + HEADER)
        end = close_row(cells, end, length, rows.weights[row], recent)
    return end
