"""The counts of all pairs of a node's items, taken at once.

Over short rows, that is far less work than intersecting each pair of bitmaps. Over bitmaps that
outgrow the cache, all pairs are counted a block of words at a time, so each word is fetched once.

The table starts at cell frame.pairs, and has a line for each slot of the tail. Line s has the
counts of slot s with all slots where eliminated items stay, and otherwise with those up to s.
"""

from fimdist.core.jit.arrays import ConstUInt32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import (
    CELL_LANES,
    WORD_LANES,
    below,
    load,
    trailing_zeros,
)
from fimdist.engines.database.rows import HEADER, row_end, row_weight
from fimdist.engines.representations import bitmaps
from fimdist.engines.search.node import columns_of, counted
from fimdist.engines.search.state import BITMAPS, BY_ELIMINATED, Record, Search

_CACHED_WORDS = 1 << 16  # 512 KB, which a core's own cache holds
_LONGEST_BLOCK, _SHORTEST_BLOCK = 1024, 64  # words; a prefix's block fits the L1 cache
_SCANNED = 64  # cells at a time, one for each bit of a word
_MOST_WORDS = 1 << 32  # a fifth of a second, in which the search cannot pause


@step
def cells_needed(frame: Record) -> int:
    return (_line(frame, frame.n_tail) // _SCANNED + 2) * _SCANNED  # keeps prefixes aligned


@inline
def _line(frame: Record, slot: int) -> int:
    """Where the slot's line starts in the table."""
    return slot * frame.n_items if frame.check == BY_ELIMINATED else _triangle(slot)


@inline
def _triangle(slot: int) -> int:
    return slot * (slot + 1) >> 1


@step
def lay_out(cells: UInt32s, frame: Record) -> None:
    frame.pairs, frame.top = frame.top, frame.top + cells_needed(frame)
    cells[frame.pairs : frame.top] = 0


@step
def add_rows(cells: UInt32s, frame: Record, rows: ConstUInt32s) -> None:
    table, n, row = cells[frame.pairs :], unsigned(frame.n_items), 0
    while row < len(rows):
        start, end, weight = row + HEADER, row_end(rows, row), row_weight(rows, row)
        if frame.check == BY_ELIMINATED:  # a branch sees all other slots
            for one in rows[start:end]:
                if one < frame.n_tail:
                    for other in rows[start:end]:
                        table[one * n + other] += weight
                    table[one * n + one] = 0
        else:
            for second in range(start + 1, end):
                one, at = rows[unsigned(second)], unsigned(start)
                while at < unsigned(second):
                    rarer, other = signed(max(one, rows[at])), signed(min(one, rows[at]))
                    table[unsigned(_triangle(rarer) + other)] += weight
                    at += unsigned(1)
        row = end


@inline
def suits_blocks(search: Search, frame: Record) -> bool:
    """Whether the frame's bitmaps outgrow the cache, and there is room and time for a table."""
    words, two_prefixes = frame.n_items * frame.bitmaps.size, 4 * frame.bitmaps.size
    return (
        words > 2 * _CACHED_WORDS
        and frame.representation == BITMAPS
        and frame.next > frame.stop + 1
        and frame.n_items * _SHORTEST_BLOCK <= _CACHED_WORDS
        and words * (frame.next - frame.stop) <= _MOST_WORDS
        and frame.top + cells_needed(frame) + two_prefixes <= len(search.cells)
        and frame.count < 2**32
    )


@step
def count_in_blocks(search: Search, frame: Record) -> None:
    """Make the table from the frame's bitmaps, for branch `next` and those still to do."""
    lay_out(search.cells, frame)
    words, columns, spare = search.words, columns_of(search, frame), frame.top // 2
    block = min(_CACHED_WORDS // frame.n_items, _LONGEST_BLOCK) // WORD_LANES * WORD_LANES
    whole, both_ways = bitmaps.width_of(frame), frame.check == BY_ELIMINATED
    for start in range(0, whole.size, block):
        size = min(block, whole.size - start)
        unshifted = min(whole.unshifted - start, size - WORD_LANES)
        part = bitmaps.Width(whole.shifts + start, size, unshifted)
        for branch in range(frame.stop, frame.next + 1):
            bitmaps.narrow(words, size, frame.prefix + start, columns[branch].at + start, spare)
            line = search.cells[frame.pairs + _line(frame, branch) :]
            for slot in range(frame.n_items if both_ways else branch):
                line[slot] += bitmaps.count(words, part, spare, columns[slot].at + start)
            line[branch] = 0
    counts = (frame.next - frame.stop) * (frame.n_items if both_ways else frame.next)
    search.progress[0].work += counts * whole.size // WORD_LANES


@inline
def find_frequent(search: Search, frame: Record, visible: int) -> int:
    """Put the slots that are frequent with branch `next` in scratch.found; return their number."""
    line, n_found = search.cells[frame.pairs + _line(frame, frame.next) :], 0
    least = min(search.goal.min_count, frame.count)  # top-k raises the bound past what a cell holds
    for start in range(0, visible, _SCANNED):
        infrequent = 0
        for at in range(0, _SCANNED, CELL_LANES):
            infrequent |= below(load(line, start + at), least) << at
        lanes = ~infrequent & ((2 << min(visible - start, _SCANNED) - 1) - 1)
        while lanes:
            slot = start + trailing_zeros(lanes)
            search.scratch.found[unsigned(n_found)] = counted(slot, signed(line[unsigned(slot)]))
            n_found, lanes = n_found + 1, lanes & (lanes - 1)
    search.progress[0].work += visible // CELL_LANES + n_found
    return n_found
