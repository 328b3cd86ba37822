"""Opening a node that shares its parent's bitmaps or buckets, and only narrows their prefix."""

from typing import NamedTuple

from fimdist.core.jit.arrays import Int64s, unsigned
from fimdist.core.jit.compiler import inline
from fimdist.core.jit.vectors import WORD_LANES
from fimdist.engines.representations import bitmaps, compaction, pairs
from fimdist.engines.search.node import (
    columns_of,
    counted,
    end_maximal,
    report_leaf,
    slot_of,
    visible_slots,
)
from fimdist.engines.search.state import (
    ALL,
    BITMAPS,
    BUCKETS,
    CLOSED,
    DEEPEST,
    LEAVES,
    MAXIMAL,
    FrameColumns,
    Record,
    Search,
)

_NODE_WORK, _COUNT_WORK = 40, 4  # cycles to open a node, and for each count beside its vectors


class _Database(NamedTuple):
    """A copy of a frame's fields, which stays in registers."""

    words: Int64s
    is_bitmaps: bool
    width: bitmaps.Width
    counters: int


@inline
def is_vertical(frame: Record) -> bool:
    held_as = frame.representation
    return (held_as == BITMAPS) | (held_as == BUCKETS) | (held_as == LEAVES)


@inline
def count_branch(search: Search, depth: int) -> int:
    """Put the slots that are frequent with the parent's branch in scratch.found; say how many."""
    parent, node = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)]
    visible = 0 if parent.representation == LEAVES else visible_slots(search, parent)
    search.progress[0].work += _NODE_WORK
    if not visible:
        return 0
    is_closed = search.goal.target == CLOSED
    if not (parent.pairs or is_closed) and pairs.suits_blocks(search, parent):
        pairs.count_in_blocks(search, parent)
    if parent.pairs:
        return pairs.find_frequent(search, parent, visible)
    database, columns = _database_of(search, parent), search.columns[unsigned(parent.columns) :]
    branch, n_found = parent.next, 0
    node.prefix = _narrow(database, parent.prefix, columns[unsigned(branch)].at, parent.top)
    is_filtered = is_closed and database.is_bitmaps
    for slot in range(branch if is_filtered else visible):
        n_found += _count_slot(search, database, node.prefix, columns, slot, n_found) & (
            slot != branch
        )
    if is_filtered and visible > branch + 1:
        n_found = _count_closing_items(search, database, parent, node.prefix, n_found)
    vectors = database.is_bitmaps * database.width.size // WORD_LANES
    search.progress[0].work += visible * (_COUNT_WORK + vectors)
    return n_found


@inline
def _count_slot(
    search: Search, database: _Database, prefix: int, columns: FrameColumns, slot: int, n_found: int
) -> bool:
    """Write the slot's count after the n_found others, and return whether it is frequent."""
    count = _count(database, prefix, columns[unsigned(slot)].at)
    search.scratch.found[unsigned(n_found)] = counted(slot, count)
    return count >= search.goal.min_count


@inline
def _count_closing_items(
    search: Search, database: _Database, parent: Record, prefix: int, n_found: int
) -> int:
    """Add to the tail in scratch.found the eliminated items that may lie in a closure below.

    Each itemset below has at least the rows that hold the whole tail. An item that lacks one of
    those cannot be in all rows of any, so it is dropped for the whole subtree, without a count.
    """
    words, size, columns = database.words, database.width.size, columns_of(search, parent)
    common = prefix
    for found in search.scratch.found[: unsigned(n_found)]:
        column = columns[unsigned(slot_of(found))]
        common = bitmaps.narrow(words, size, common, column.at, prefix + size)
    count = columns[unsigned(parent.next)].count
    for slot in range(parent.next + 1, parent.n_items):
        if bitmaps.covers(words, size, columns[unsigned(slot)].at, common):
            n_found += _count_slot(search, database, prefix, columns, slot, n_found)
            if n_found and search.scratch.found[unsigned(n_found - 1)] == counted(slot, count):
                break  # the node itself is not closed
    return n_found


@inline
def descend(search: Search, depth: int) -> bool:
    """Give the opened node its parent's database; return whether to search below it."""
    parent, node = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)]
    if search.goal.target == ALL and depth + 1 < DEEPEST and not report_leaf(search, depth):
        return False
    database = _database_of(search, parent)
    node.representation, node.top = parent.representation, node.top + _prefix_cells(database)
    node.bitmaps, node.buckets = parent.bitmaps, parent.buckets
    if parent.pairs:  # its counts came from the table, which needs no prefix
        branch = search.columns[unsigned(parent.columns + parent.next)]
        node.prefix = _narrow(database, parent.prefix, branch.at, parent.top)
    if search.goal.target == MAXIMAL and _look_ahead(search, depth, database):
        return False
    if database.is_bitmaps:
        compaction.shrink(search, parent, node)
    return True


@inline
def _look_ahead(search: Search, depth: int, database: _Database) -> bool:
    """If the node with its whole tail is frequent, end it there and return True."""
    node, min_count = search.frames[depth], search.goal.min_count
    columns, prefix, count = columns_of(search, node), node.prefix, 0
    for slot in range(node.n_tail - 1, -1, -1):
        count = _count(database, prefix, columns[slot].at)
        if count < min_count:
            return False
        prefix = _narrow(database, prefix, columns[slot].at, node.top)
    extensible = False
    for eliminated in columns[node.n_tail :]:
        extensible |= _count(database, prefix, eliminated.at) >= min_count
    end_maximal(search, depth, count, extensible)
    return True


@inline
def _database_of(search: Search, frame: Record) -> _Database:
    is_bitmaps = frame.representation == BITMAPS
    return _Database(search.words, is_bitmaps, bitmaps.width_of(frame), frame.buckets.counters)


@inline
def _prefix_cells(database: _Database) -> int:
    return 2 * database.width.size * database.is_bitmaps


@inline
def _count(database: _Database, prefix: int, column: int) -> int:
    """The weight of the rows in `prefix` that also hold the column's item."""
    if database.is_bitmaps:
        return bitmaps.count(database.words, database.width, prefix, column)
    return database.words[unsigned(database.counters + (prefix | column))]


@inline
def _narrow(database: _Database, prefix: int, column: int, free_cell: int) -> int:
    """The prefix that selects those rows."""
    if database.is_bitmaps:
        return bitmaps.narrow(database.words, database.width.size, prefix, column, free_cell >> 1)
    return prefix | column
