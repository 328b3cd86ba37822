"""The depth-first search that both engines share: its stack, and the vertical representations."""

from typing import NamedTuple

from fimdist.core.jit.arrays import Int64s, signed, unsigned
from fimdist.core.jit.compiler import inline
from fimdist.core.jit.vectors import WORD_LANES
from fimdist.engines.closure import found_sets
from fimdist.engines.representations import bitmaps, compaction, pairs
from fimdist.engines.search.node import (
    columns_of,
    counted,
    end_maximal,
    open_node,
    report_leaf,
    visible_slots,
)
from fimdist.engines.search.state import (
    ALL,
    BITMAPS,
    BUCKETS,
    DEEPEST,
    DONE,
    HORIZONTAL,
    LEAVES,
    MAXIMAL,
    NODE_TOO_LARGE,
    PAUSED,
    RUNNING,
    STORE_FULL,
    UNLOADED,
    Record,
    Search,
)

_NODE_WORK, _COUNT_WORK = 40, 4  # cycles to open a node, and for each count beside its vectors


@inline
def advance(search: Search, work_limit: int) -> int:
    """Search on until the next branch is one for the engine (HORIZONTAL), or until it must stop."""
    progress = search.progress[0]
    depth, status = progress.depth, RUNNING
    while status == RUNNING:
        parent = search.frames[unsigned(depth)]
        if parent.next == parent.stop:
            if depth == 0:
                status = DONE
            else:
                depth -= 1
        elif progress.work >= work_limit or _output_is_full(search):
            status = PAUSED
        elif not _has_room_below(search, depth):
            status = NODE_TOO_LARGE
        elif parent.stored and not found_sets.has_room(search, parent):
            status = STORE_FULL
        else:
            parent.next -= 1
            if parent.kind < BUCKETS:
                status = HORIZONTAL
            else:
                depth += _open_vertical(search, depth + 1)
    progress.depth = depth
    return status


@inline
def _output_is_full(search: Search) -> bool:
    """Whether it may lack room for a node and its leaf."""
    out, families = search.out, search.progress[0].families
    room = len(out.items) - out.offsets[unsigned(families)]
    return families + 2 > len(out.counts) or room < 2 * len(search.head)


@inline
def _has_room_below(search: Search, depth: int) -> bool:
    frame = search.frames[unsigned(depth)]
    prefix_cells = 2 * frame.size if frame.kind == BITMAPS else 0
    return (
        (frame.kind != UNLOADED)
        & (depth + 1 < DEEPEST)
        & (frame.columns + 2 * frame.n_items <= len(search.columns))
        & (frame.top + 2 * prefix_cells <= len(search.cells))
    )


class _Vertical(NamedTuple):
    """A frame's bitmaps, or its buckets if `size` is 0. A copy stays in registers."""

    words: Int64s
    data: int
    size: int
    plain: int


@inline
def _open_vertical(search: Search, depth: int) -> bool:
    """Open a node that shares its parent's database, and return whether to search below it."""
    parent, node = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)]
    database, n_found = _Vertical(search.words, parent.data, parent.size, parent.plain), 0
    visible = 0 if parent.kind == LEAVES else visible_slots(search, parent)
    search.progress[0].work += _NODE_WORK
    if visible and not parent.pairs and pairs.suits_stretches(search, parent):
        pairs.count_in_stretches(search, parent)
    branch, is_tabled = search.columns[unsigned(parent.columns + parent.next)], parent.pairs > 0
    if is_tabled:
        n_found = pairs.find_frequent(search, parent, visible)
    elif visible:
        node.prefix = _narrow(database, parent.prefix, branch.at, parent.top)
        n_found = _find_frequent(search, parent, visible, database, node.prefix)
    if not open_node(search, depth, n_found):
        return False
    if search.goal.target == ALL and depth + 1 < DEEPEST and not report_leaf(search, depth):
        return False
    node.kind, node.top = parent.kind, node.top + 2 * database.size
    node.data, node.size, node.plain = database[1:]
    if is_tabled:
        node.prefix = _narrow(database, parent.prefix, branch.at, parent.top)
    if search.goal.target == MAXIMAL and _look_ahead(search, depth, database):
        return False
    if compaction.pays(search, node):
        compaction.compact(search, parent, node)
    return True


@inline
def _find_frequent(
    search: Search, parent: Record, visible: int, database: _Vertical, prefix: int
) -> int:
    """Put the slots that are frequent within `prefix` in scratch.found; return their number."""
    columns, branch, n_found = search.columns[unsigned(parent.columns) :], parent.next, unsigned(0)
    for slot in range(visible):
        count = _count(database, prefix, columns[slot].at)
        search.scratch.found[n_found] = counted(slot, count)
        n_found += unsigned((count >= search.goal.min_count) & (slot != branch))
    search.progress[0].work += visible * (_COUNT_WORK + database.size // WORD_LANES)
    return signed(n_found)


@inline
def _look_ahead(search: Search, depth: int, database: _Vertical) -> bool:
    """If the node with its whole tail is frequent, end it there and return True."""
    node, min_count = search.frames[depth], search.goal.min_count
    columns, prefix, count = columns_of(search, node), node.prefix, 0
    for slot in range(node.n_tail - 1, -1, -1):
        count = _count(database, prefix, columns[slot].at)
        if count < min_count:
            return False
        prefix = _narrow(database, prefix, columns[slot].at, node.top)
    extensible = False
    for witness in columns[node.n_tail :]:
        extensible |= _count(database, prefix, witness.at) >= min_count
    end_maximal(search, depth, count, extensible)
    return True


@inline
def _count(database: _Vertical, prefix: int, column: int) -> int:
    """The weight of the rows in `prefix` that also hold the column's item."""
    words, data, size, plain = database
    if size:
        return bitmaps.count(words, bitmaps.Width(data, size, plain), prefix, column)
    return words[unsigned(data + (prefix | column))]


@inline
def _narrow(database: _Vertical, prefix: int, column: int, free_cell: int) -> int:
    """The prefix that selects those rows."""
    if database.size:
        return bitmaps.narrow(database.words, database.size, prefix, column, free_cell >> 1)
    return prefix | column
