"""A task's sparse rows, each lying in the pile of its rarest item, which it leaves out.

Pushing a row right moves the row itself, where arrays move its position. So a branch reads its rows
in order, which pays once they outgrow the cache. Only frame 0 has piles. From cell 0 on:

    the first free chunk | the end of all chunks | each slot's end and limit | chunks ...

A pile is a list of chunks, from column.at on. A chunk takes rows until they fill frame.size cells:

    the next chunk | the end of its rows | packed rows ...
"""

from collections.abc import Iterable
from typing import NamedTuple

from fimdist.core.jit.arrays import ConstUInt32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, kernel, step
from fimdist.core.jit.runs import copy_run, count_below
from fimdist.core.jit.vectors import AHEAD, CELL_LANES, SLACK, prefetch
from fimdist.engines.database.baskets import add_basket, has_room
from fimdist.engines.database.rows import HEADER, row_end, row_length, row_weight
from fimdist.engines.search.state import PILES, Columns, Record, Search

_NEXT, _END, _ROWS = range(3)  # of a chunk
_FREE, _USED, _ENDS = range(3)  # of the arena
_NONE = 0
# Each pile leaves a chunk part empty, and each step to a next chunk is a cache miss.
_CHUNKS_PER_PILE, _SMALLEST_CHUNK, _LARGEST_CHUNK = 4, 64, 4096
_FEW_CELLS = 1 << 20  # take no time to touch


class _Piles(NamedTuple):
    cells: UInt32s
    capacity: int
    chunk: int  # with its header, and room for one row past the capacity
    first: int
    nowhere: int  # its pile takes the rows that no branch needs any more, and never grows


def fit(search: Search, expected_cells: int, room: int) -> bool:
    """Choose the size of frame 0's chunks. False if empty piles would take too much as it is.

    That is so where a very long row, for which each chunk has room, meets very many piles.
    """
    frame = search.frames[0]
    capacity = expected_cells // (_CHUNKS_PER_PILE * (frame["next"] - frame["stop"]))
    frame["size"] = min(max(capacity, _SMALLEST_CHUNK, len(search.head)), _LARGEST_CHUNK)
    return _overhead(_piles_of(search, frame)) <= min(room // 2, expected_cells + _FEW_CELLS)


def load(search: Search, blocks: Iterable[UInt32s], room: int) -> bool:
    """After `fit`, pile up what frame 0 needs of the blocks. False if that exceeds `room`."""
    frame, piled = search.frames[0], 0
    piles = _piles_of(search, frame)
    _lay_out(piles, search.columns)
    most = (room - _overhead(piles)) // piles.chunk * piles.capacity - piles.chunk
    for block in blocks:
        if (piled := _add_rows(piles, block, piled, most)) > most:
            return False
    frame["kind"], frame["top"] = PILES, _overhead(piles) + piled // piles.capacity * piles.chunk
    return True


def _overhead(piles: _Piles) -> int:
    """Only a pile's last chunk is less than full, however far its rows have been pushed."""
    return int(_end_of(piles.nowhere + 1)) + (piles.nowhere - piles.first + 2) * piles.chunk


@anywhere
def _piles_of(search: Search, frame: Record) -> _Piles:
    longest_row = HEADER + len(search.head)  # with SLACK
    chunk = _ROWS + frame["size"] + longest_row
    return _Piles(search.cells, frame["size"], chunk, frame["stop"], frame["n_items"])


@anywhere
def _end_of(pile: int) -> int:
    """The cell that has the end of the pile's rows. The next has their limit."""
    return unsigned(_ENDS + 2 * pile)


@kernel
def _lay_out(piles: _Piles, columns: Columns) -> None:
    piles.cells[_FREE], piles.cells[_USED] = _NONE, _end_of(piles.nowhere + 1)
    for slot in range(piles.first, piles.nowhere + 1):
        columns[slot].at = _begin_chunk(piles, slot)


@kernel
def _add_rows(piles: _Piles, block: ConstUInt32s, piled: int, most: int) -> int:
    row = 0
    while row < len(block) - SLACK and piled <= most:
        length = count_below(block, row + HEADER, row_length(block, row), piles.nowhere)
        piled += _push_right(piles, block, row, length)
        row = row_end(block, row)
    return piled


@inline
def gather(search: Search, frame: Record) -> int:
    """Copy the rows of branch `next` to the baskets; return their number, or -1 if too many."""
    cells, baskets, piles = search.cells, search.baskets, _piles_of(search, frame)
    chunk = search.columns[frame.next].at
    _end_chunk(piles, frame.next)
    n, fits = 0, True
    while chunk != _NONE:
        following, row, end = signed(cells[chunk + _NEXT]), chunk + _ROWS, cells[chunk + _END]
        for ahead in range(0, AHEAD + 1, CELL_LANES):
            prefetch(cells, following + ahead)
        while row < end:
            length = row_length(cells, row)
            fits &= has_room(baskets, n, length)
            if fits:
                add_basket(baskets, n, cells, row + HEADER, length, row_weight(cells, row))
                n += 1
            _push_right(piles, cells, row, length)
            row += HEADER + length
        cells[chunk + _NEXT], cells[_FREE] = cells[_FREE], chunk
        chunk = following
    return n if fits else -1


@inline
def _push_right(piles: _Piles, rows: ConstUInt32s, row: int, length: int) -> int:
    """Put a row's first `length` items on the pile of the last; return the cells that this took."""
    slot = signed(rows[unsigned(row + HEADER + length - 1)])
    needed = (length > 1) & (slot >= piles.first)
    pile, kept = piles.nowhere + (slot - piles.nowhere) * needed, (length - 1) * needed
    cells, end = piles.cells, signed(piles.cells[_end_of(pile)])
    cells[unsigned(end)], cells[unsigned(end + 1)] = kept, row_weight(rows, row)
    copy_run(rows, row + HEADER, kept, cells, end + HEADER)
    prefetch(cells, end + AHEAD)
    size = (HEADER + kept) * needed
    cells[_end_of(pile)] = end + size
    if end + size >= cells[_end_of(pile) + unsigned(1)]:
        _extend(piles, pile)
    return size


@step
def _extend(piles: _Piles, pile: int) -> None:
    full = _end_chunk(piles, pile)
    piles.cells[full + _NEXT] = _begin_chunk(piles, pile)


@inline
def _end_chunk(piles: _Piles, pile: int) -> int:
    end, limit = piles.cells[_end_of(pile) :][:2]
    chunk = limit - piles.capacity - _ROWS
    piles.cells[chunk + _NEXT], piles.cells[chunk + _END] = _NONE, end
    return chunk


@inline
def _begin_chunk(piles: _Piles, pile: int) -> int:
    """Take the chunk that was read last, which is still in the cache, or else a new one."""
    cells, chunk = piles.cells, signed(piles.cells[_FREE])
    if chunk != _NONE:
        cells[_FREE] = cells[chunk + _NEXT]
    else:
        chunk = signed(cells[_USED])
        cells[_USED] += piles.chunk
    cells[_end_of(pile)] = chunk + _ROWS
    cells[_end_of(pile) + unsigned(1)] = chunk + _ROWS + piles.capacity
    return chunk
