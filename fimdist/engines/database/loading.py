"""Streaming a task's rows out of the blocks of its group, to hold them or only to count them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstBytes, ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.runs import count_below
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.flat_rows import FlatRows, add_row, count_items
from fimdist.engines.database.projection import append_prefixes, append_rows
from fimdist.engines.database.rows import (
    DROPPED,
    HEADER,
    Packing,
    Shape,
    add_to_planes,
    measure,
    row_items,
    row_length,
    row_weight,
    start_merging,
)
from fimdist.engines.representations import bitmaps, choice
from fimdist.engines.search.node import counted, open_node
from fimdist.engines.search.state import BITMAPS, NO_LIMIT, PLANES, Goal, Search
from fimdist.engines.task import Node, SearchTask

Blocks = Callable[[], Iterable[np.ndarray]]  # each in the narrowest type that holds it
Append = Callable[[Packing, int], int]  # from the end of the rows to their new end, or -1

ROWS_SHARE = 0.6  # of the arena; the rest is for their queues and for the nodes below
_BATCH_ROWS = 20_000  # enough to hide the calls from Python, and few enough to stay in the cache


def may_lack_short_rows(goal: Goal, node: Node) -> bool:
    """Whether the node may have been counted without the rows that are too short for `min_length`.

    Its perfect extensions may then be missing from those rows, and its counts be too low for them.
    """
    return not node.is_root and goal.min_length > node.n_given + 3


class Loader:
    """Reads the rows of the task that is frame 0 of `search`."""

    def __init__(self, search: Search, task: SearchTask, blocks: Blocks, all_items: int) -> None:
        self._search, self._task, self.blocks, self._all_items = search, task, blocks, all_items
        self._items = task.node.items[: search.frames[0]["n_items"]]
        self.room = int(len(search.cells) * ROWS_SHARE)
        node, start, stop = task
        self._most_rows = min(node.support, int(node.counts[start:stop].sum()))
        if stop - start == node.n_tail and not node.is_root:  # no row is tested for a branch
            self._most_rows = node.support
        self._most_words = self._most_rows // 64 + 1
        self.row_length = node.counts[: len(self._items)].sum() / node.support  # on average
        self.expected_cells = int(self._most_rows * (HEADER + self.row_length))

    def load_adaptively(self) -> None:
        """Give frame 0 the representation that suits its rows, if they fit."""
        if (end := self.load_rows()) >= 0:
            _represent(self._search, 0, end)

    def load_rows(self) -> int:
        """Pack the rows at the start of the arena, and return their end, or -1 if too many."""
        search, n_items = self._search, len(self._items)
        recent, size = search.scratch.recent, int(self._most_rows * self.row_length)
        recent = recent[: start_merging(recent, self._most_rows, n_items, size)]
        into, end = Packing(search.cells[: self.room], recent, sort=True), 0
        for _, append in self._batches():
            if (end := append(into, end)) < 0:
                break
        return end

    def must_stream_bitmaps(self) -> bool:
        """Whether bitmaps are the best form, and would not fit beside the rows."""
        needed = self.expected_cells + bitmaps.cells_needed(len(self._items), self._most_words)
        return needed > len(self._search.cells) and self.chooses_bitmaps()

    def chooses_bitmaps(self) -> bool:
        """Whether bitmaps are the best form of the rows that are expected."""
        return _choose(self._search, self._expected_shape(), self._most_words) == BITMAPS

    def load_bitmaps(self, planes: Int64s | None) -> bool:
        """Build the bitmaps without ever holding the rows, if they fit: dense data often does.

        That takes one more pass over the rows unless their `planes` are known.
        """
        search = self._search
        if planes is None:
            most_words = self._most_words + 2 * PLANES
            if bitmaps.cells_needed(len(self._items), most_words) > len(search.cells):
                return False
            planes = np.zeros(PLANES, np.int64)
            for rows in self._packed():
                _measure(rows, planes)
        search.scratch.plane_sizes[:] = planes
        if not _begin_bitmaps(search, self._expected_shape()):
            return False
        for rows in self._packed():
            _fill_bitmaps(search, rows)
        return True

    def recounted(self) -> Node:
        """The task's node, with its support and counts taken from the rows that are read now."""
        planes = np.zeros(PLANES, np.int64)
        counts = self._count(planes)[self._task.node.items]
        return self._task.node._replace(support=int(planes @ 2 ** np.arange(PLANES)), counts=counts)

    def open_branch(self, planes: Int64s) -> bool:
        """Open the task's one branch as frame 1, from its counts; return whether to go below."""
        search, counts = self._search, self._count(planes)[self._items]
        counts[self._task.start] = 0
        slots = np.flatnonzero(counts >= search.goal.min_count)
        search.scratch.found[: len(slots)] = counted(slots, counts[slots])
        search.frames[0]["next"] = self._task.start
        return _open_node(search, 1, len(slots))

    def _count(self, planes: Int64s) -> Int64s:
        counts = np.zeros(self._all_items, np.int64)
        for n in self._gather():
            _count_rows(self._search.gathered, n, counts, planes)
        return counts

    def _expected_shape(self) -> Shape:
        items = self._most_rows * self.row_length
        return Shape(self._most_rows, int(items), int(min(items * self.row_length / 2, NO_LIMIT)))

    def _codes(self) -> UInt32s:
        codes = np.full(self._all_items, DROPPED)
        codes[self._items] = np.arange(len(self._items))
        return codes

    def _wide_blocks(self) -> Iterator[UInt32s]:
        return (np.asarray(block, np.uint32) for block in self.blocks())

    def _gather(self) -> Iterator[int]:
        """Gather the rows that hold the head and a branch, a batch at a time; yield its size."""
        node, start, stop = self._task
        required, any_of = list(node.head[node.n_given :]), np.zeros(0, np.uint8)
        if may_lack_short_rows(self._search.goal, node):
            required += node.optional
        if stop - start == 1:
            required.append(node.items[start])
        elif stop - start < node.n_tail:
            any_of = np.zeros(self._all_items, np.uint8)
            any_of[node.items[start:stop]] = 1
        wanted, n = _Wanted(np.array(required, np.uint32), any_of), 0
        for block in self._wide_blocks():
            row = 0
            while row < len(block) - SLACK:
                n, row = _select(block, row, wanted, self._search.gathered, n)
                if row < len(block) - SLACK or n > _BATCH_ROWS:
                    yield n
                    n = 0
        yield n

    def _batches(self) -> Iterator[tuple[int, Append]]:
        """For each batch of rows, the most cells that it takes, and how to append it."""
        node, start, stop = self._task
        if node.is_root:  # its slots are the items' ranks, so the rows only need to be cut short
            for block in self._wide_blocks():
                yield len(block), partial(append_prefixes, block, start, stop, len(self._items))
        else:
            gathered, codes = self._search.gathered, self._codes()
            for n in self._gather():
                size = int(gathered.items.offsets[n]) + HEADER * n + SLACK
                yield size, partial(append_rows, gathered, n, codes)

    def _packed(self) -> Iterator[UInt32s]:
        cells = np.empty(0, np.uint32)
        for size, append in self._batches():
            cells = cells if size <= len(cells) else np.empty(size, np.uint32)
            yield cells[: append(Packing(cells, cells[:0], sort=False), 0)]


class _Wanted(NamedTuple):
    required: ConstUInt32s
    any_of: ConstBytes  # a flag for each item; if empty, any row will do


@kernel
def _select(
    block: ConstUInt32s, row: int, wanted: _Wanted, gathered: FlatRows, n: int
) -> tuple[int, int]:
    """Add the wanted rows to n gathered ones; return their new number, and the row to go on at."""
    while row < len(block) - SLACK:
        start, length = row + HEADER, row_length(block, row)
        chosen = len(wanted.any_of) == 0
        for item in row_items(block, row)[: 0 if chosen else length]:
            chosen |= wanted.any_of[item] != 0
        for item in wanted.required:
            below = count_below(block, start, length, item)
            chosen &= (below < length) & (block[unsigned(start + below)] == item)
        if not add_row(gathered, n, block, start, length, row_weight(block, row)):
            break
        n, row = n + chosen, start + length
    return n, row


@kernel
def _count_rows(rows: FlatRows, n: int, counts: Int64s, planes: Int64s) -> None:
    count_items(rows, n, counts)
    for weight in rows.weights[:n]:
        add_to_planes(planes, signed(weight))


@kernel
def _open_node(search: Search, depth: int, n_found: int) -> bool:
    return open_node(search, depth, n_found)


@kernel
def _measure(rows: ConstUInt32s, planes: Int64s) -> None:
    measure(rows, planes)


@kernel
def _represent(search: Search, depth: int, end: int) -> None:
    choice.represent(search, depth, end)


@kernel
def _choose(search: Search, shape: Shape, size: int) -> int:
    return choice.choose(search, search.frames[0], shape, size)


@kernel
def _begin_bitmaps(search: Search, shape: Shape) -> bool:
    return choice.begin_bitmaps(search, search.frames[0], shape)


@kernel
def _fill_bitmaps(search: Search, rows: ConstUInt32s) -> None:
    choice.fill_bitmaps(search, search.frames[0], rows)
