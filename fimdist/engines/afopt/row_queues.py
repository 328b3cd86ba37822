"""A task's sparse rows, each lying in the queue of its rarest item, which it leaves out.

Pushing a row right moves the row itself, where arrays move its position. So a branch reads its rows
in order, which pays once they outgrow the cache. Only frame 0 has row queues. From cell 0 on:

    the first free chunk | the end of all chunks | each slot's end and limit | chunks ...

A queue is a list of chunks, from column.at on. A chunk takes rows until they fill its capacity:

    the next chunk | the end of its rows | packed rows ...
"""

from typing import NamedTuple

from fimdist.core.jit.arrays import ConstUInt32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, kernel, step
from fimdist.core.jit.runs import copy_run, count_below
from fimdist.core.jit.vectors import AHEAD, CELL_LANES, SLACK, prefetch
from fimdist.engines.database.flat_rows import add_row
from fimdist.engines.database.loading import Loader
from fimdist.engines.database.rows import HEADER, row_end, row_length, row_weight
from fimdist.engines.representations.choice import LONG_ROW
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
_CHUNKS_PER_QUEUE, _SMALLEST_CHUNK, _LARGEST_CHUNK = 4, 64, 4096
_FEW_CELLS = 1 << 20  # take no time to touch
_DENSE_SHARE = 0.25  # of the items; merging equal rows measured faster for rows that hold more


class _RowQueues(NamedTuple):
    cells: UInt32s
    capacity: int
    chunk: int  # with its header, and room for one row past the capacity
    first: int
    discard: int  # its queue takes the rows that no branch needs any more, and never grows


def suit(search: Search, loader: Loader) -> bool:
    """Whether the task's rows are a root's, and neither long nor so dense that many are equal.

    Each chunk has room for the longest row, so a very long row rules out very many queues.
    """
    frame, expected = search.frames[0], loader.expected_cells
    is_sparse = loader.row_length < min(LONG_ROW, frame["n_items"] * _DENSE_SHARE)
    wanted = search.forced == ROW_QUEUES or (search.forced == ADAPTIVE and is_sparse)
    if not wanted or not frame["is_root"] or frame["check"] == BY_ELIMINATED:
        return False
    capacity = expected // (_CHUNKS_PER_QUEUE * (frame["next"] - frame["stop"]))
    capacity = min(max(capacity, _SMALLEST_CHUNK, len(search.head)), _LARGEST_CHUNK)
    frame["row_queues"]["chunk_capacity"] = capacity
    return _overhead(_queues_of(search, frame)) <= min(loader.room // 2, expected + _FEW_CELLS)


def load(search: Search, loader: Loader) -> None:
    """After `suit`, queue what frame 0 needs of the task's rows, if that fits."""
    frame, queued = search.frames[0], 0
    queues = _queues_of(search, frame)
    _lay_out(queues, search.columns)
    most = (loader.room - _overhead(queues)) // queues.chunk * queues.capacity - queues.chunk
    for block in loader.blocks():
        if (queued := _add_rows(queues, block, queued, most)) > most:
            return
    frame["representation"] = ROW_QUEUES
    frame["top"] = _overhead(queues) + queued // queues.capacity * queues.chunk


def _overhead(queues: _RowQueues) -> int:
    """Only a queue's last chunk is less than full, however far its rows have been pushed."""
    return int(_end_of(queues.discard + 1)) + (queues.discard - queues.first + 2) * queues.chunk


@anywhere
def _queues_of(search: Search, frame: Record) -> _RowQueues:
    capacity, longest_row = frame["row_queues"]["chunk_capacity"], HEADER + len(search.head)
    chunk = _ROWS + capacity + longest_row
    return _RowQueues(search.cells, capacity, chunk, frame["stop"], frame["n_items"])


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
def _add_rows(queues: _RowQueues, block: ConstUInt32s, queued: int, most: int) -> int:
    row = 0
    while row < len(block) - SLACK and queued <= most:
        length = count_below(block, row + HEADER, row_length(block, row), queues.discard)
        queued += _push_right(queues, block, row, length)
        row = row_end(block, row)
    return queued


@inline
def gather(search: Search, frame: Record) -> int:
    """Gather the rows of branch `next` and push them right; say how many, or -1 if too many."""
    cells, gathered, queues = search.cells, search.gathered, _queues_of(search, frame)
    chunk = search.columns[frame.next].at
    _end_chunk(queues, frame.next)
    n, fits = 0, True
    while chunk != _NONE:
        following, row, end = signed(cells[chunk + _NEXT]), chunk + _ROWS, cells[chunk + _END]
        for ahead in range(0, AHEAD + 1, CELL_LANES):
            prefetch(cells, following + ahead)
        while row < end:
            length = row_length(cells, row)
            fits &= add_row(gathered, n, cells, row + HEADER, length, row_weight(cells, row))
            n += fits
            _push_right(queues, cells, row, length)
            row += HEADER + length
        cells[chunk + _NEXT], cells[_FREE] = cells[_FREE], chunk
        chunk = following
    return n if fits else -1


@inline
def _push_right(queues: _RowQueues, rows: ConstUInt32s, row: int, length: int) -> int:
    """Put a row's first `length` items in the queue of the last; return the cells that it took."""
    slot = signed(rows[unsigned(row + HEADER + length - 1)])
    needed = (length > 1) & (slot >= queues.first)
    queue, kept = queues.discard + (slot - queues.discard) * needed, (length - 1) * needed
    cells, end = queues.cells, signed(queues.cells[_end_of(queue)])
    cells[unsigned(end)], cells[unsigned(end + 1)] = kept, row_weight(rows, row)
    copy_run(rows, row + HEADER, kept, cells, end + HEADER)
    prefetch(cells, end + AHEAD)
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
    chunk = limit - queues.capacity - _ROWS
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
    cells[_end_of(queue)] = chunk + _ROWS
    cells[_end_of(queue) + unsigned(1)] = chunk + _ROWS + queues.capacity
    return chunk
