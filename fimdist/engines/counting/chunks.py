"""Transactions in chunks, as the counter's kernel takes them: only the rows and items it needs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists, ListsBuffer
from fimdist.core.jit.arrays import (
    ConstFloat64s,
    ConstInt32s,
    ConstInt64s,
    ConstUInt16s,
    ConstUInt32s,
    Float64s,
    Int64s,
    UInt32s,
    signed,
    unsigned,
)
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.runs import count_below, sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.counting.itemset_trie import ItemsetTrie
from fimdist.engines.database.rows import DROPPED

NO_VALUES = np.empty(0)
# A chunk's size is in cells. An item takes one, and its value two. So does each occurrence of an
# anchor; and a row has one of those, an offset and a weight.
CELL_BYTES = 4
_VALUE_CELLS, _OCCURRENCE_CELLS, _ROW_CELLS = 2, 2, 5


class TransactionBlock(NamedTuple):
    """Weighted transactions with labels of their own. None repeats an item."""

    rows: Lists  # in any unsigned type, and fastest in 16 bits
    codes: np.ndarray  # by label: the code that the itemsets have for it, or -1
    weights: np.ndarray
    values: Float64s = NO_VALUES  # by item


class _Input(NamedTuple):
    """A block in the kernel's types. Its items are either `narrow` or `wide`."""

    offsets: ConstInt32s
    narrow: ConstUInt16s
    wide: ConstUInt32s
    slots: ConstUInt32s  # by label
    weights: ConstInt64s
    values: ConstFloat64s

    @classmethod
    def of(cls, block: TransactionBlock, slots: UInt32s, with_values: bool) -> "_Input":
        offsets, items = block.rows
        is_narrow = items.itemsize <= 2 and not with_values
        narrow = np.asarray(items if is_narrow else (), np.uint16)
        wide = np.asarray(() if is_narrow else items, np.uint32)
        weights = np.asarray(block.weights, np.int64)
        return cls(offsets, narrow, wide, slots[block.codes], weights, block.values)


class Chunk(NamedTuple):
    """Weighted transactions as slots, with `SLACK` after the last."""

    rows: Lists
    weights: ConstInt64s
    values: ConstFloat64s  # by item: what it is worth in its transaction; these need sorted rows
    is_sorted: bool


class _Recipe(NamedTuple):
    first_anchor: int
    sorts: bool
    least_anchors: int  # that a row must have; with 0, it must have any item, and with -1, nothing
    max_cells: int


class _Buffer(NamedTuple):
    rows: ListsBuffer
    weights: Int64s
    values: Float64s
    row: UInt32s  # the row at hand, before it is sorted
    used: Int64s  # rows and cells

    @classmethod
    def allocate(cls, max_cells: int, longest: int, with_values: bool) -> "_Buffer":
        """The last row may go past `max_cells`. Pages that are never touched take no memory."""
        rows, items = max_cells // _ROW_CELLS + 1, max_cells + longest + 2 * SLACK
        return cls(
            ListsBuffer.allocate(rows, items),
            np.empty(rows, np.int64),
            np.empty(items * with_values),
            np.empty(longest + SLACK, np.uint32),
            np.zeros(2, np.int64),
        )

    def drain(self, is_sorted: bool) -> Iterator[Chunk]:
        n, self.used[:] = self.used[0], 0
        if n:
            rows = Lists(self.rows.offsets[: n + 1], self.rows.codes)
            yield Chunk(rows, self.weights[:n], self.values, is_sorted)


def chunks_of(
    trie: ItemsetTrie,
    blocks: Iterable[TransactionBlock],
    max_cells: int,
    with_values: bool = False,
    every_row: bool = False,
) -> Iterator[Chunk]:
    """Each chunk is overwritten by the next. Rows that hold no itemset may be left out."""
    least_anchors = -1 if every_row else int(not trie.has_unanchored)
    recipe = _Recipe(trie.branches.anchors[0], trie.sorts or with_values, least_anchors, max_cells)
    buffer, slots = _Buffer.allocate(0, -1, with_values), np.append(trie.slots, DROPPED)
    for block in blocks:
        if (longest := int(block.rows.lengths().max(initial=0))) + SLACK > len(buffer.row):
            yield from buffer.drain(recipe.sorts)
            buffer = _Buffer.allocate(max_cells, 2 * longest + SLACK, with_values)
        row, given = 0, _Input.of(block, slots, with_values)
        while (row := _append(given, row, recipe, buffer)) < len(block.weights):
            yield from buffer.drain(recipe.sorts)
    yield from buffer.drain(recipe.sorts)


@kernel
def _append(block: _Input, first: int, recipe: _Recipe, out: _Buffer) -> int:
    """Add the rows from `first` on until the buffer is full, and return the next row."""
    n, cells = out.used[0], out.used[1]
    end, row = signed(out.rows.offsets[n]), first
    item_cells = 1 + _VALUE_CELLS * (len(out.values) > 0)
    while row < len(block.weights) and cells < recipe.max_cells:
        target = out.row if recipe.sorts else out.rows.codes[end:]
        start, stop = block.offsets[unsigned(row)], block.offsets[unsigned(row + 1)]
        if len(block.narrow):
            length, anchors = _to_slots(block.narrow[start:stop], block.slots, recipe, target)
        else:
            length, anchors = _to_slots(block.wide[start:stop], block.slots, recipe, target)
        if recipe.least_anchors < 0 or (length > 0 and anchors >= recipe.least_anchors):
            if recipe.sorts:
                sort_run(out.row, 0, length, out.rows.codes, end)
            if len(out.values):
                _place_values(block, row, end, length, out)
            out.weights[unsigned(n)] = block.weights[unsigned(row)]
            n, end = n + 1, end + length
            out.rows.offsets[unsigned(n)] = end
            cells += _ROW_CELLS + item_cells * length + _OCCURRENCE_CELLS * anchors
        row += 1
    out.used[0], out.used[1] = n, cells
    return row


@inline
def _to_slots(
    items: np.ndarray, slots: ConstUInt32s, recipe: _Recipe, out: UInt32s
) -> tuple[int, int]:
    """Returns how many items are needed, and how many of those may be anchors."""
    kept, common = unsigned(0), unsigned(0)
    for item in items:
        out[kept] = slot = slots[item]
        kept += unsigned(slot != DROPPED)
        common += unsigned(slot < recipe.first_anchor)
    return signed(kept), signed(kept - common)


@inline
def _place_values(block: _Input, row: int, start: int, length: int, out: _Buffer) -> None:
    for at in range(block.offsets[row], block.offsets[row + 1]):
        slot = block.slots[block.wide[at]]
        if slot != DROPPED:
            out.values[start + count_below(out.rows.codes, start, length, slot)] = block.values[at]
