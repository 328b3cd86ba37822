"""Opening a node from the baskets that an engine has gathered for it."""

from fimdist.core.jit.arrays import ConstUInt32s, signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step
from fimdist.core.jit.runs import count_below
from fimdist.engines.database.baskets import count_items, recode
from fimdist.engines.database.rows import (
    DROPPED,
    HEADER,
    row_end,
    row_items,
    row_length,
    row_weight,
)
from fimdist.engines.search.node import columns_of, counted, end_maximal, open_node
from fimdist.engines.search.state import ALL, LEAVES, Goal, Record, Search

_ITEM_WORK, _BASKET_WORK = 5, 30


@inline
def open_gathered(search: Search, depth: int, n: int) -> bool:
    """Count n baskets and open their node; return whether to search below it."""
    baskets, counts = search.baskets, search.scratch.counts
    parent = search.frames[depth - 1]
    count_items(baskets, n, counts)
    counts[parent.next] = 0  # witnessed rows come whole, with the branch's own item
    search.progress[0].work += _ITEM_WORK * baskets.offsets[n] + _BASKET_WORK * n
    n_found = 0
    if baskets.offsets[n] < parent.n_items:
        for slot in baskets.items[: baskets.offsets[n]]:
            n_found = _take_count(search, signed(slot), n_found)
    else:
        for slot in range(parent.n_items):
            n_found = _take_count(search, slot, n_found)
    return open_node(search, depth, n_found)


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
def make_leaves(search: Search, node: Record) -> bool:
    node.kind, node.size = LEAVES, 0
    return has_only_leaves(search.goal, node.n_head, node.n_items)


@inline
def recode_gathered(search: Search, node: Record, n: int) -> int:
    """Rename the baskets' items to the node's slots, and return how many baskets to pack."""
    codes = search.scratch.codes
    for slot, column in enumerate(columns_of(search, node)):
        codes[column.slot] = slot
    chosen = recode(search.baskets, n, codes)
    for column in columns_of(search, node):
        codes[column.slot] = DROPPED
    return chosen


@step
def look_ahead(search: Search, depth: int, cells: ConstUInt32s, row: int, end: int) -> bool:
    """If the node with its whole tail is frequent, end it there and return True.

    The rows that hold the whole tail are the AFOPT-tree's leftmost branch.
    """
    node, counts = search.frames[depth], search.scratch.counts
    if node.n_tail == 1:
        return False  # rows of one item are gone, and its only branch is as quick
    while row < end:
        if count_below(cells, row + HEADER, row_length(cells, row), node.n_tail) == node.n_tail:
            for slot in row_items(cells, row):
                counts[slot] += row_weight(cells, row)
        row = row_end(cells, row)
    count, extensible = counts[0], False
    for witness in counts[node.n_tail : node.n_items]:
        extensible |= witness >= search.goal.min_count
    counts[: node.n_items] = 0
    if count >= search.goal.min_count:
        end_maximal(search, depth, count, extensible)
    return count >= search.goal.min_count
