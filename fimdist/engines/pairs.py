"""The counts of all pairs of a node's items, taken from its rows in one pass.

Over short rows, that is far less work than intersecting each pair of bitmaps. The table is a square
of cells from frame.pairs on. Line s has the counts of slot s with the slots that its branch sees.
"""

from fimdist.engines.node import counted
from fimdist.engines.rows import HEADER, row_end, row_weight
from fimdist.engines.state import Record, Search
from fimdist.jit.arrays import ConstUInt32s, UInt32s, signed, unsigned
from fimdist.jit.compiler import inline, step
from fimdist.jit.vectors import CELL_LANES, below, first, load, trailing_zeros

_ALL_LANES = (1 << CELL_LANES) - 1


@step
def cells_needed(n_items: int) -> int:
    return (n_items * n_items // CELL_LANES + 2) * CELL_LANES  # so that prefixes stay aligned


@step
def lay_out(cells: UInt32s, frame: Record) -> None:
    frame.pairs, frame.top = frame.top, frame.top + cells_needed(frame.n_items)
    cells[frame.pairs : frame.top] = 0


@step
def add_rows(cells: UInt32s, frame: Record, rows: ConstUInt32s) -> None:
    table, n, both_ways, row = cells[frame.pairs :], unsigned(frame.n_items), frame.witnessed, 0
    while row < len(rows):
        weight, end = row_weight(rows, row), row_end(rows, row)
        for second in range(row + HEADER + 1, end):
            one, at = rows[unsigned(second)], unsigned(row + HEADER)
            while at < unsigned(second):
                earlier, later = min(one, rows[at]), max(one, rows[at])
                table[later * n + earlier] += weight
                if both_ways:
                    table[earlier * n + later] += weight
                at += unsigned(1)
        row = end


@inline
def find_frequent(search: Search, frame: Record, visible: int) -> int:
    """Put the slots that are frequent with branch `next` in scratch.found; return their number."""
    line, n_found = search.cells[frame.pairs + frame.next * frame.n_items :], 0
    least = min(search.goal.min_count, frame.count)  # top-k raises the bound past what a cell holds
    for start in range(0, visible, CELL_LANES):
        lanes = below(first(load(line, start), visible - start), least) ^ _ALL_LANES
        while lanes:
            slot = start + trailing_zeros(lanes)
            search.scratch.found[unsigned(n_found)] = counted(slot, signed(line[unsigned(slot)]))
            n_found, lanes = n_found + 1, lanes & (lanes - 1)
    search.progress[0].work += visible // 4
    return n_found
