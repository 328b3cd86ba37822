"""Opening a node from the rows that an engine has gathered for it, and packing its own rows."""

from fimdist.core.jit.arrays import signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step
from fimdist.core.jit.runs import count_below
from fimdist.engines.database import flat_rows
from fimdist.engines.database.rows import (
    DROPPED,
    HEADER,
    Packing,
    row_end,
    row_items,
    row_length,
    row_weight,
    start_merging,
)
from fimdist.engines.search.node import columns_of, counted, end_maximal, items_needed
from fimdist.engines.search.state import ALL, LEAVES, MAXIMAL, UNLOADED, Goal, Record, Search

_ITEM_WORK, _ROW_WORK = 5, 30  # cycles to gather, count, recode and pack them


@inline
def count_branch(search: Search, depth: int, n: int) -> int:
    """Put the slots that are frequent in the n gathered rows in scratch.found; say how many."""
    parent, counts = search.frames[depth - 1], search.scratch.counts
    items = flat_rows.all_items(search.gathered, n)
    flat_rows.count_items(search.gathered, n, counts)
    counts[parent.next] = 0  # rows that keep their eliminated items keep the branch's own too
    search.progress[0].work += _ITEM_WORK * len(items) + _ROW_WORK * (n + 1)
    n_found = 0
    if len(items) < parent.n_items:
        for slot in items:
            n_found = _take_count(search, signed(slot), n_found)
    else:
        for slot in range(parent.n_items):
            n_found = _take_count(search, slot, n_found)
    return n_found


@inline
def _take_count(search: Search, slot: int, n_found: int) -> int:
    """Move a slot's count to scratch.found if it is frequent, and leave zero behind."""
    count = search.scratch.counts[unsigned(slot)]
    search.scratch.counts[unsigned(slot)] = 0
    search.scratch.found[unsigned(n_found)] = counted(slot, count)
    return n_found + (count >= search.goal.min_count)


@anywhere
def has_only_leaves(goal: Goal, n_head: int, n_items: int) -> bool:
    """Whether a node's branches can be reported from its counts alone."""
    return n_items == 1 or (goal.target == ALL and n_head + 1 >= goal.max_length)


@inline
def needs_rows(search: Search, node: Record) -> bool:
    """If so, the node is UNLOADED until it gets a representation."""
    is_leaves = has_only_leaves(search.goal, node.n_head, node.n_items)
    node.representation = LEAVES if is_leaves else UNLOADED
    return not is_leaves


@inline
def pack_gathered(search: Search, node: Record, n: int, start: int, merge: bool) -> int:
    """Pack the n gathered rows from cell `start` on, with the node's slots for their items.

    Returns their end, or -1 if they do not fit. With `merge`, equal rows become one. A row that
    is too short for `min_length` is left out: that lowers only the counts of shorter itemsets.
    """
    codes, recent = search.scratch.codes, search.scratch.recent
    for slot, column in enumerate(columns_of(search, node)):
        codes[column.slot] = slot
    chosen = flat_rows.recode(search.gathered, n, codes, items_needed(search.goal, node))
    for column in columns_of(search, node):
        codes[column.slot] = DROPPED
    n_items = len(flat_rows.all_items(search.gathered, n))
    recent = recent[: start_merging(recent, n * merge, node.n_items, n_items)]
    return flat_rows.pack(search.gathered, chosen, Packing(search.cells, recent, sort=False), start)


@step
def look_ahead(search: Search, depth: int, end: int) -> bool:
    """For maximal itemsets: if the node with its whole tail is frequent, end it there; say if so.

    The node's rows are cells[node.top:end]. Those that hold the whole tail are what the paper
    reads off the AFOPT-tree's leftmost branch.
    """
    node, cells, counts = search.frames[depth], search.cells, search.scratch.counts
    # With a tail of one, the rows that hold only that item were not packed and would be missed.
    if search.goal.target != MAXIMAL or node.n_tail == 1:
        return False
    row = node.top
    while row < end:
        if count_below(cells, row + HEADER, row_length(cells, row), node.n_tail) == node.n_tail:
            for slot in row_items(cells, row):
                counts[slot] += row_weight(cells, row)
        row = row_end(cells, row)
    count, extensible = counts[0], False
    for eliminated in counts[node.n_tail : node.n_items]:
        extensible |= eliminated >= search.goal.min_count
    counts[: node.n_items] = 0
    if count >= search.goal.min_count:
        end_maximal(search, depth, count, extensible)
    return count >= search.goal.min_count
