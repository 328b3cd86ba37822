"""Projection: from transactions to packed rows, and from those to the prefixes that shards need.

A block is an array of packed rows followed by SLACK spare cells.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.runs import copy_run, count_below
from fimdist.core.jit.vectors import AHEAD, SLACK, prefetch
from fimdist.engines.database.flat_rows import FlatRows, pack, recode
from fimdist.engines.database.rows import (
    DROPPED,
    HEADER,
    Packing,
    close_row,
    row_end,
    row_items,
    row_length,
    row_weight,
    start_merging,
)

BLOCK_CELLS = 1 << 17  # a block this large is still in the cache after it has been widened
_MERGE_ENTRIES = 1 << 16  # stays in the cache; a block has few more distinct dense rows


def to_blocks(
    offsets: UInt32s, weights: UInt32s, items: UInt32s, codes: UInt32s
) -> Iterator[UInt32s]:
    """Rename the transactions' items by `codes`, sort each transaction and merge equal ones."""
    n, size = len(weights), len(items)
    recent = np.empty(_MERGE_ENTRIES, np.uint32)
    recent = recent[: start_merging(recent, n, int(np.count_nonzero(codes != DROPPED)), size)]
    # Dense rows stay together, so that more of them meet their equals.
    inner = [] if len(recent) else range(BLOCK_CELLS, size, BLOCK_CELLS)
    for start, stop in pairwise([0, *np.searchsorted(offsets, inner).tolist(), n]):
        own = items[offsets[start] : offsets[stop]]
        rows = FlatRows.allocate(stop - start, len(own), len(own))
        rows.items.offsets[:] = offsets[start : stop + 1] - offsets[start]
        rows.weights[:], rows.items.codes[: len(own)] = weights[start:stop], own
        cells = np.empty(len(own) + HEADER * (stop - start) + SLACK, np.uint32)
        end = append_rows(rows, stop - start, codes, Packing(cells, recent, sort=True), 0)
        cells[end : end + SLACK] = 0  # so that the block can be narrowed
        yield cells[: end + SLACK]


@kernel
def append_rows(rows: FlatRows, n: int, codes: ConstUInt32s, into: Packing, end: int) -> int:
    """Recode n rows and pack them after into.cells[:end]; return the new end, or -1 if full."""
    return pack(rows, recode(rows, n, codes), into, end)


@kernel
def append_prefixes(
    block: ConstUInt32s, start: int, stop: int, n_items: int, into: Packing, end: int
) -> int:
    """Append the items before `n_items` of each row that touches the shards start <= i < stop.

    Returns the new end, or -1 if it is full.
    """
    cells, recent = into.cells, into.recent
    row = 0
    while row < len(block) - SLACK:
        length = owned = count_below(block, row + HEADER, row_length(block, row), stop)
        if n_items > stop:
            length = count_below(block, row + HEADER, row_length(block, row), n_items)
        if end + HEADER + length + SLACK > len(cells):
            return -1
        copy_run(block, row + HEADER, length, cells, end + HEADER)
        needed = (length > 1) & (owned > 0) & (block[unsigned(row + HEADER + owned - 1)] >= start)
        if len(recent) == 0 or needed:
            after = close_row(cells, end, length, row_weight(block, row), recent)
            end = after if needed else end
        row = row_end(block, row)
    return end


class Projector:
    """Gives each group of shards one prefix of every row that touches it, a block at a time."""

    def __init__(self, bounds: Int64s, longest: int, capacity: int) -> None:
        """Group g has the shards bounds[g] <= i < bounds[g + 1], and blocks of `capacity` cells."""
        n = len(bounds) - 1
        groups = np.full(bounds[-1], n, np.uint32)
        groups[bounds[0] :] = np.repeat(np.arange(n), np.diff(bounds))
        self._stride = capacity + HEADER + longest + SLACK
        starts = np.arange(n) * self._stride
        cells = np.empty(n * self._stride, np.uint32)
        self._buffers = _Buffers(groups, starts, starts + capacity, cells)

    def project(self, block: UInt32s) -> Iterator[tuple[int, UInt32s]]:
        """Yield the groups' blocks as they fill up. Each is valid until the next is asked for."""
        row = 0
        while row < len(block) - SLACK:
            row = _copy_to_groups(block, row, self._buffers)
            yield from self._take(self._buffers.ends >= self._buffers.limits)

    def finish(self) -> Iterator[tuple[int, UInt32s]]:
        return self._take(self._buffers.ends % self._stride > 0)

    def _take(self, wanted: np.ndarray) -> Iterator[tuple[int, UInt32s]]:
        _, ends, _, cells = self._buffers
        for group in np.flatnonzero(wanted).tolist():
            start = group * self._stride
            cells[ends[group] :][:SLACK] = 0
            yield group, cells[start : ends[group] + SLACK]
            ends[group] = start


class _Buffers(NamedTuple):
    groups: UInt32s  # the group of each item; len(ends) for the items before the first group
    ends: Int64s
    limits: Int64s  # a buffer is full past its limit, and has room for the row that passes it
    cells: UInt32s


@kernel
def _copy_to_groups(block: ConstUInt32s, row: int, buffers: _Buffers) -> int:
    """Copy rows to their groups until a buffer is full, and return the row to go on at."""
    groups, ends, limits, cells = buffers
    full = False
    while row < len(block) - SLACK and not full:
        items, later = row_items(block, row), np.uint32(len(ends))
        for length in range(count_below(block, row + HEADER, len(items), len(groups)), 1, -1):
            group = groups[items[length - 1]]
            if (group != later) & (group < len(ends)):
                copy_run(block, row, HEADER + length, cells, ends[group])
                cells[unsigned(ends[group])] = length
                ends[group] += HEADER + length
                prefetch(cells, ends[group] + AHEAD)
                full |= ends[group] >= limits[group]
            later = group
        row = row_end(block, row)
    return row
