"""Opening a node that shares its parent's bitmaps or buckets, and only narrows their prefix."""

from typing import NamedTuple

from fimdist.core.jit.arrays import Int64s, signed, unsigned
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
    if not parent.pairs and search.goal.target != CLOSED and pairs.suits_blocks(search, parent):
        pairs.count_in_blocks(search, parent)
    if parent.pairs:
        return pairs.find_frequent(search, parent, visible)
    database, columns = _database_of(search, parent), search.columns[unsigned(parent.columns) :]
    branch, n_found, n_counted = parent.next, 0, _always_counted(search, parent, visible)
    node.prefix = _narrow(database, parent.prefix, columns[unsigned(branch)].at, parent.top)
    for slot in range(n_counted):
        is_frequent = _count_slot(search, database, node.prefix, columns, slot, n_found)
        n_found += is_frequent & (slot != branch)
    if visible > n_counted + (n_counted == branch):  # a slot other than the branch's own is left
        n_found = _count_covering(search, database, depth, range(n_counted, visible), n_found)
    vectors = database.is_bitmaps * database.width.size // WORD_LANES
    search.progress[0].work += visible * (_COUNT_WORK + vectors)
    return n_found


@inline
def _always_counted(search: Search, parent: Record, visible: int) -> int:
    """How many slots need a count. The others matter only if they pass `_count_covering`.

    At exactly the threshold, an item that lacks one of the branch's rows is not frequent with it.
    And each itemset below has at least the rows that hold the whole tail, so an eliminated item
    that lacks one of those lies in no closure there.
    """
    if parent.representation != BITMAPS:
        return visible
    if search.columns[unsigned(parent.columns + parent.next)].count == search.goal.min_count:
        return 0
    return parent.next if search.goal.target == CLOSED else visible


@inline
def _count_slot(
    search: Search, database: _Database, prefix: int, columns: FrameColumns, slot: int, n_found: int
) -> bool:
    """Write the slot's count after the n_found others, and return whether it is frequent."""
    count = _count(database, prefix, columns[unsigned(slot)].at)
    search.scratch.found[unsigned(n_found)] = counted(slot, count)
    return count >= search.goal.min_count


@inline
def _count_covering(
    search: Search, database: _Database, depth: int, slots: range, n_found: int
) -> int:
    """Take the branch's rows that hold all of scratch.found, and count the slots in all of those.

    Returns the new n_found. One word of those rows rules out most slots first, with no jump.
    """
    parent, prefix = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)].prefix
    words, size, columns = database.words, database.width.size, columns_of(search, parent)
    rows = prefix
    for found in search.scratch.found[: unsigned(n_found)]:
        column = columns[unsigned(slot_of(found))]
        rows = bitmaps.narrow(words, size, rows, column.at, prefix + size)
    word, likely, n = bitmaps.first_filled(words, size, rows), search.scratch.run, 0
    branch, wanted = parent.next, words[unsigned(rows + word)]
    for slot in slots:
        lacking = wanted & ~words[unsigned(columns[unsigned(slot)].at + word)]
        likely[unsigned(n)] = slot
        n += (lacking == 0) & (slot != branch)
    for at in range(n):
        slot = signed(likely[unsigned(at)])
        if bitmaps.covers(words, size, columns[unsigned(slot)].at, rows):
            is_frequent = _count_slot(search, database, prefix, columns, slot, n_found)
            in_all_rows = counted(slot, columns[unsigned(branch)].count)
            if slot > branch and search.scratch.found[unsigned(n_found)] == in_all_rows:
                return n_found + 1  # the node itself is not closed
            n_found += is_frequent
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
