"""A task's sparse rows, each lying in the queue of its rarest item, which it leaves out.

Pushing a row right moves the row itself, where arrays move its position. So a branch reads its rows
in order, which pays once they outgrow the cache. Only frame 0 has row queues. From cell 0 on:

    the first free chunk | the end of all chunks | each slot's end and limit | chunks ...

A queue is a list of chunks, from column.at on. A chunk takes rows until they fill its capacity:

    the next chunk | the end of its rows | packed rows ...

Rows are *narrow*, with two numbers to a cell, where all of their numbers fit 16 bits. A task then
holds twice as many. `rows` is the arena in their type, and ends and limits are positions in it.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstUInt16s, ConstUInt32s, UInt16s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, kernel, step
from fimdist.core.jit.runs import copy_run, count_below
from fimdist.core.jit.vectors import AHEAD, CELL_LANES, SLACK, prefetch
from fimdist.engines.database.flat_rows import FlatRows, add_row
from fimdist.engines.database.loading import Loader
from fimdist.engines.database.rows import HEADER, row_length, row_weight
from fimdist.engines.representations.choice import DENSE_SHARE, LONG_ROW
from fimdist.engines.search.state import (
    ADAPTIVE,
    BY_ELIMINATED,
    ROW_QUEUES,
    FrameColumns,
    Record,
    Search,
)

_NEXT, _END, _ROWS = range(3)  # of a chunk
_FREE, _USED, _ENDS = range(3)  # of the arena
_NONE = 0
# Each queue leaves a chunk part empty, and each step to a next chunk is a cache miss.
_CHUNKS_PER_QUEUE, _SMALLEST_CHUNK, _LARGEST_CHUNK = 12, 64, 4096
_FEW_CELLS = 1 << 20  # Empty chunks may always take so many, since touching those costs no time.
_NARROW_LIMIT = 1 << 16
_BELOW_CELLS_PER_ROW = 6  # a branch's packed rows and bitmaps, for each row that can be gathered
_SELECTED_ROWS = 512  # are still in the first-level cache when they are pushed


class _RowQueues(NamedTuple):
    cells: UInt32s
    per_cell: int  # how many of a row's numbers a cell holds
    capacity: int
    chunk: int  # with its header, and room for one row past the capacity
    first: int
    discard: int  # its queue takes the rows that no branch needs any more, and never grows


def is_sparse(row_length: float, n_items: int) -> bool:
    """Whether rows of this mean length are neither long nor so dense that many are equal."""
    return row_length < min(LONG_ROW, n_items * DENSE_SHARE)


def numbers_per_cell(n_items: int) -> int:
    """2 if the items' numbers fit 16 bits. `load` falls back to 1 if a weight does not."""
    return 2 if n_items < _NARROW_LIMIT else 1


def room(arena_cells: int, gathered_rows: int) -> int:
    """The cells that the queues may take. The rest is for the nodes below."""
    return arena_cells - _BELOW_CELLS_PER_ROW * gathered_rows


def suit(search: Search, loader: Loader) -> bool:
    """Whether the task's rows are a root's, and sparse.

    Each chunk has room for the longest row, so a very long row rules out very many queues.
    """
    frame, expected = search.frames[0], loader.expected_cells
    is_chosen = search.forced == ADAPTIVE and is_sparse(loader.row_length, frame["n_items"])
    if not (is_chosen or search.forced == ROW_QUEUES):
        return False
    if not frame["is_root"] or frame["check"] == BY_ELIMINATED:
        return False
    cells = room(len(search.cells), len(search.gathered.weights))
    capacity = min(expected, cells) // (_CHUNKS_PER_QUEUE * (frame["next"] - frame["stop"]))
    capacity = min(max(capacity, _SMALLEST_CHUNK, len(search.head)), _LARGEST_CHUNK)
    frame["row_queues"] = capacity, numbers_per_cell(frame["n_items"])
    return _overhead(_queues_of(search, frame)) <= min(cells // 2, expected + _FEW_CELLS)


def load(search: Search, loader: Loader) -> None:
    """After `suit`, queue what frame 0 needs of the task's rows, if that fits."""
    frame, queued = search.frames[0], 0
    queues = _queues_of(search, frame)
    _lay_out(queues, search.columns)
    cells = room(len(search.cells), len(search.gathered.weights)) - _overhead(queues)
    most = (cells // queues.chunk * queues.capacity - queues.chunk) * queues.per_cell
    selected = np.empty(2 * _SELECTED_ROWS, np.uint32)
    for block in loader.blocks():
        if queues.per_cell == 1:
            queued += _add_wide_rows(queues, np.asarray(block, np.uint32), selected, most - queued)
        elif block.itemsize < queues.cells.itemsize:
            halves, narrow = queues.cells.view(np.uint16), np.asarray(block, np.uint16)
            queued += _add_narrow_rows(queues, halves, narrow, selected, most - queued)
        else:
            frame["row_queues"]["per_cell"] = 1
            return load(search, loader)
        if queued > most:
            return None
    frame["representation"] = ROW_QUEUES
    frame["top"] = _overhead(queues) + queued // queues.per_cell // queues.capacity * queues.chunk
    return None


def _overhead(queues: _RowQueues) -> int:
    """Only a queue's last chunk is less than full, however far its rows have been pushed."""
    return int(_end_of(queues.discard + 1)) + (queues.discard - queues.first + 2) * queues.chunk


@anywhere
def _queues_of(search: Search, frame: Record) -> _RowQueues:
    capacity, per_cell = frame["row_queues"]["chunk_capacity"], frame["row_queues"]["per_cell"]
    chunk = _ROWS + capacity + (HEADER + len(search.head)) // per_cell + 1
    return _RowQueues(search.cells, per_cell, capacity, chunk, frame["stop"], frame["n_items"])


@anywhere
def _end_of(queue: int) -> int:
    """The cell that has the end of the queue's rows. The next has their limit."""
    return unsigned(_ENDS + 2 * queue)


@kernel
def _lay_out(queues: _RowQueues, columns: FrameColumns) -> None:
    queues.cells[_FREE], queues.cells[_USED] = _NONE, _end_of(queues.discard + 1)
    for slot in range(queues.first, queues.discard + 1):
        columns[slot].at = _begin_chunk(queues, slot)


@kernel
def _add_narrow_rows(
    queues: _RowQueues, halves: UInt16s, block: ConstUInt16s, selected: UInt32s, most: int
) -> int:
    return _add_rows(queues, halves, block, selected, most)


@kernel
def _add_wide_rows(queues: _RowQueues, block: ConstUInt32s, selected: UInt32s, most: int) -> int:
    return _add_rows(queues, queues.cells, block, selected, most)


@inline
def _add_rows(
    queues: _RowQueues, rows: np.ndarray, block: np.ndarray, selected: UInt32s, most: int
) -> int:
    """Queue a block's rows, and return the size that they took. It stops once that passes `most`.

    Most rows may belong to other tasks, so the wanted ones are first noted, each with its length.
    """
    row = queued = 0
    while row < len(block) - SLACK:
        n = 0
        while row < len(block) - SLACK and n < len(selected):
            whole = row_length(block, row)
            length = count_below(block, row + HEADER, whole, queues.discard)
            selected[unsigned(n)], selected[unsigned(n + 1)] = row, length
            n += 2 * ((length > 1) & (block[unsigned(row + HEADER + length - 1)] >= queues.first))
            row += HEADER + whole
        for at in range(0, n, 2):
            start, length = signed(selected[unsigned(at)]), signed(selected[unsigned(at + 1)])
            queued += _push_right(queues, rows, block, start, length)
            if queued > most:
                return queued
    return queued


@inline
def gather(search: Search, halves: UInt16s, frame: Record) -> int:
    """Gather the rows of branch `next` and push them right; say how many, or -1 if too many.

    `halves` is the arena in 16 bits. Taking that view here would add 30 ms of imports to each run.
    """
    queues, chunk = _queues_of(search, frame), search.columns[frame.next].at
    _end_chunk(queues, frame.next)
    if queues.per_cell == 1:
        return _gather(queues, search.cells, chunk, search.gathered)
    return _gather(queues, halves, chunk, search.gathered)


@step
def _gather(queues: _RowQueues, rows: np.ndarray, chunk: int, gathered: FlatRows) -> int:
    cells, n, fits = queues.cells, 0, True
    while chunk != _NONE:
        following, end = signed(cells[chunk + _NEXT]), cells[chunk + _END]
        for ahead in range(0, AHEAD + 1, CELL_LANES):
            prefetch(cells, following + ahead)
        row = (chunk + _ROWS) * queues.per_cell
        while row < end:
            length = row_length(rows, row)
            fits &= add_row(gathered, n, rows, row + HEADER, length, row_weight(rows, row))
            n += fits
            _push_right(queues, rows, rows, row, length)
            row += HEADER + length
        cells[chunk + _NEXT], cells[_FREE] = cells[_FREE], chunk
        chunk = following
    return n if fits else -1


@inline
def _push_right(
    queues: _RowQueues, rows: np.ndarray, source: np.ndarray, row: int, length: int
) -> int:
    """Put a row's first `length` items in the queue of the last; return the size that it took."""
    slot = signed(source[unsigned(row + HEADER + length - 1)])
    needed = (length > 1) & (slot >= queues.first)
    queue, kept = queues.discard + (slot - queues.discard) * needed, (length - 1) * needed
    cells, end = queues.cells, signed(queues.cells[_end_of(queue)])
    copy_run(source, row, HEADER + kept, rows, end)
    rows[unsigned(end)] = kept
    prefetch(rows, end + AHEAD * queues.per_cell)
    size = (HEADER + kept) * needed
    cells[_end_of(queue)] = end + size
    if end + size >= cells[_end_of(queue) + unsigned(1)]:
        _extend(queues, queue)
    return size


@step
def _extend(queues: _RowQueues, queue: int) -> None:
    full = _end_chunk(queues, queue)
    queues.cells[full + _NEXT] = _begin_chunk(queues, queue)


@inline
def _end_chunk(queues: _RowQueues, queue: int) -> int:
    end, limit = queues.cells[_end_of(queue) :][:2]
    chunk = limit // queues.per_cell - queues.capacity - _ROWS
    queues.cells[chunk + _NEXT], queues.cells[chunk + _END] = _NONE, end
    return chunk


@inline
def _begin_chunk(queues: _RowQueues, queue: int) -> int:
    """Take the chunk that was read last, which is still in the cache, or else a new one."""
    cells, chunk = queues.cells, signed(queues.cells[_FREE])
    if chunk != _NONE:
        cells[_FREE] = cells[chunk + _NEXT]
    else:
        chunk = signed(cells[_USED])
        cells[_USED] += queues.chunk
    cells[_end_of(queue)] = (chunk + _ROWS) * queues.per_cell
    cells[_end_of(queue) + unsigned(1)] = (chunk + _ROWS + queues.capacity) * queues.per_cell
    return chunk
