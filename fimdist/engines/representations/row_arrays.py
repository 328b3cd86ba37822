"""A conditional database as packed rows, each waiting in the queue of its rarest item.

Mining a branch pushes each of its rows right, into the queue of the row's next item. From cell
frame.arrays.queue_ends on, with column.at marking where a slot's queue starts:

    the end of each slot's queue | queue of slot `stop` | ... | queue of slot `next` - 1
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.runs import count_below
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.flat_rows import add_row
from fimdist.engines.database.rows import HEADER, prefetch_row, row_end, row_length, row_weight
from fimdist.engines.search.state import ARRAYS, BY_ELIMINATED, Record, Search

_PREFETCH_ROWS = 16
_ENTRY = 2  # cells: a row, and how many of its items come before the queue's


@step
def build(search: Search, frame: Record, start: int, end: int) -> None:
    """Queue the sorted rows in cells[start:end], if there is room after them."""
    cells, top = search.cells, end + frame.next + 1
    if top > len(cells):
        return
    ends, beyond = cells[end:top], np.uint32(frame.next)
    ends[:] = 0
    for cell in cells[start:end]:  # also the headers, which only leaves some queues spare room
        ends[min(cell, beyond)] += 1
    for slot in range(frame.stop, frame.next):
        size = ends[slot]
        search.columns[frame.columns + slot].at = ends[slot] = top
        top += _ENTRY * size
    if top + _ENTRY * _PREFETCH_ROWS + SLACK > len(cells):
        return
    frame.representation, frame.arrays.queue_ends = ARRAYS, end
    frame.top, ends[beyond] = top + _ENTRY, top
    queues, row = _Queues(ends, frame.stop, frame.next), start
    while row < end:
        length = count_below(cells, row + HEADER, row_length(cells, row), frame.next)
        _push_right(cells, queues, row, length)
        row = row_end(cells, row)


class _Queues(NamedTuple):
    ends: UInt32s
    first: int
    discard: int  # its queue takes the rows that no branch needs any more, and never grows


@inline
def _push_right(cells: UInt32s, queues: _Queues, row: int, length: int) -> None:
    """Queue the row under the last of its first `length` items."""
    slot = signed(cells[unsigned(row + HEADER + length - 1)])
    needed = (length > 0) & (slot >= queues.first)
    queue = unsigned(queues.discard + (slot - queues.discard) * needed)
    end = queues.ends[queue]
    cells[end], cells[end + np.uint32(1)] = row, length - 1
    queues.ends[queue] = end + _ENTRY * needed


@inline
def gather(search: Search, frame: Record) -> int:
    """Gather the rows of branch `next` and push them right; say how many, or -1 if too many."""
    cells, gathered, whole_rows = search.cells, search.gathered, frame.check == BY_ELIMINATED
    # The branch's own queue is not needed again, so its end serves as `discard`.
    queues = _Queues(cells[frame.arrays.queue_ends :], frame.stop, frame.next)
    entries = cells[search.columns[frame.columns + frame.next].at :]
    end = queues.ends[frame.next] - search.columns[frame.columns + frame.next].at
    queues.ends[frame.next] = frame.top - _ENTRY
    n, fits = 0, True
    for at in range(0, end, _ENTRY):
        prefetch_row(cells, entries[unsigned(at + _ENTRY * _PREFETCH_ROWS)])
        row, before = signed(entries[unsigned(at)]), signed(entries[unsigned(at + 1)])
        length = row_length(cells, row) if whole_rows else before
        fits &= add_row(gathered, n, cells, row + HEADER, length, row_weight(cells, row))
        n += fits
        _push_right(cells, queues, row, before)
    return n if fits else -1
