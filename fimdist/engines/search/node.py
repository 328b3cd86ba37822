"""Opening a node of the search tree, for every target, representation and engine."""

from typing import Any

from fimdist.core.jit.arrays import signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step, view
from fimdist.core.jit.hashing import mix
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.engines.closure import cfp_tree, lmfi
from fimdist.engines.search.state import (
    ALL,
    CLOSED,
    COUNT_BITS,
    DEEPEST,
    MAXIMAL,
    SLOT_BITS,
    Columns,
    Record,
    Search,
)

_WITNESS = 1 << (SLOT_BITS + COUNT_BITS)
_SLOT_MASK = (1 << SLOT_BITS) - 1
_DESCENDING = _WITNESS - 1 - _SLOT_MASK  # the bits of a count, which a sort key has flipped
# Items come nearly in order, and a vector cannot read keys that were only just written: up to here
# insertion is quicker than `sort_run`.
_MOST_INSERTED = 32


@view
def columns_of(search: Search, frame: Record) -> Columns:
    return search.columns[frame.columns : frame.columns + frame.n_items]


@anywhere
def counted(slot: Any, count: Any) -> Any:
    """A slot of the parent, and its count with the branch, in one word."""
    return count << SLOT_BITS | slot


@inline
def visible_slots(search: Search, parent: Record) -> int:
    """How many of the parent's slots its current branch counts, its own among them or not."""
    if parent.witnessed:
        return parent.n_items
    is_last_level = search.goal.target == ALL and parent.n_head + 1 >= search.goal.max_length
    return 0 if is_last_level else parent.next


@step
def counts_below(search: Search, node: Record) -> float:
    """How many counts the subtree would take if its items were independent, and all the median."""
    n, count = node.n_tail, float(search.columns[node.columns + node.n_tail // 2].count)
    share, sets, counts = count / node.count, float(n), 0.0
    for length in range(2, min(n, search.goal.max_length - node.n_head) + 1):
        counts += sets * (node.n_items - n + n * node.witnessed / 2)
        sets *= (n - length + 1) / length
        counts, count = counts + sets, count * share
        if count < search.goal.min_count:
            break
    return counts


@inline
def open_node(search: Search, depth: int, n_found: int) -> bool:
    """Make frame `depth` the node of its parent's branch `next`, and report it if it is wanted.

    scratch.found[:n_found] are the items frequent with it. Returns whether to search below it.
    """
    parent, node = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)]
    goal, branch = search.goal, search.columns[unsigned(parent.columns + parent.next)]
    search.head[unsigned(parent.n_head)] = branch.item
    node.count, node.n_head = branch.count, parent.n_head + 1
    node.columns, node.top = parent.columns + parent.n_items, parent.top
    node.stored, node.keyed, node.pairs = parent.stored, False, 0
    node.witnessed = goal.target != ALL and not parent.stored
    if not _choose_columns(search, parent, node, n_found):
        return False
    if node.stored and _is_subsumed(search, depth):
        return False
    if goal.target != MAXIMAL:
        report(search, depth)
    elif node.n_tail == 0:
        end_maximal(search, depth, node.count, node.n_items > 0)
    fixed = node.n_head if goal.target == ALL else node.n_head + node.n_optional
    reach = node.n_head + node.n_optional + node.n_tail
    wanted = (node.n_tail > 0) & (fixed < goal.max_length) & (reach >= goal.min_length)
    return wanted and (goal.chance == 1 or node.n_head < 2 or _draw(search) < goal.chance)


@inline
def report_leaf(search: Search, depth: int) -> bool:
    """Report the node's last branch, which has nothing to add; return whether others remain.

    Nearly half of all nodes are such leaves, and this spares them the search's loop.
    """
    node, leaf = search.frames[unsigned(depth)], search.frames[unsigned(depth + 1)]
    column = search.columns[unsigned(node.columns)]
    search.head[unsigned(node.n_head)], node.stop = column.item, 1
    leaf.count, leaf.n_head, leaf.n_optional = column.count, node.n_head + 1, node.n_optional
    report(search, depth + 1)
    return node.n_tail > 1


@inline
def _draw(search: Search) -> float:
    """A number in [0, 1) that looks random, but is the same when the task runs again."""
    progress = search.progress[0]
    progress.draws += 1
    return mix(unsigned(progress.draws + (search.head[0] << 40))) / 2.0**64


@inline
def _choose_columns(search: Search, parent: Record, node: Record, n_found: int) -> bool:
    """Set aside the perfect extensions and order the other items by their local counts.

    False if a witness is a perfect extension: by Lemma 2, nothing here is closed or maximal.
    """
    above, keys = search.columns[unsigned(parent.columns) :], search.scratch.keys
    n_optional, n_items, n_tail = parent.n_optional, 0, 0
    for found in search.scratch.found[: unsigned(n_found)]:
        slot, count = found & _SLOT_MASK, found >> SLOT_BITS
        in_tail = slot < parent.next
        if count == node.count:
            if not in_tail:
                return False
            search.optional[unsigned(n_optional)] = above[unsigned(slot)].item
            n_optional += 1
            continue
        key, to = found ^ (_DESCENDING if in_tail else _DESCENDING | _WITNESS), n_items
        while in_tail and 0 < to < _MOST_INSERTED and keys[unsigned(to - 1)] > key:
            keys[unsigned(to)], to = keys[unsigned(to - 1)], to - 1
        keys[unsigned(to)] = key
        n_items, n_tail = n_items + 1, n_tail + in_tail
    if n_tail:
        if n_items > _MOST_INSERTED:
            keys = search.scratch.order
            sort_run(search.scratch.keys, 0, n_items, keys, 0)
        for slot in range(n_items):
            old = above[unsigned(keys[slot] & _SLOT_MASK)]
            new = search.columns[unsigned(node.columns + slot)]
            new.count, new.slot = (~keys[slot] & _DESCENDING) >> SLOT_BITS, keys[slot] & _SLOT_MASK
            new.at, new.item = old.at, old.item
    node.n_optional, node.n_items, node.n_tail = n_optional, n_items, n_tail
    node.next, node.stop = n_tail, 0
    node.whole_tail = n_tail + n_optional - parent.n_optional == parent.next
    return True


@inline
def _is_subsumed(search: Search, depth: int) -> bool:
    """Whether a set found earlier makes the whole node needless."""
    if search.goal.target == CLOSED:
        return not cfp_tree.insert_if_closed(search, depth)
    if lmfi.has_superset(search, depth):
        _prune_siblings(search, depth)
        return True
    return False


@inline
def end_maximal(search: Search, depth: int, count: int, extensible: bool) -> None:
    """The node with its whole tail is frequent, so nothing else below it can be maximal."""
    node = search.frames[depth]
    if not extensible:
        for column in columns_of(search, node)[: node.n_tail]:
            search.optional[node.n_optional] = column.item
            node.n_optional += 1
        node.count = count
        report(search, depth)
        if node.stored:
            lmfi.add(search, depth)
    _prune_siblings(search, depth)


@inline
def _prune_siblings(search: Search, depth: int) -> None:
    """Lemma 3: if that frequent set has all the branch could add, later branches lie inside it."""
    parent = search.frames[depth - 1]
    if search.frames[depth].whole_tail and not parent.keyed:
        parent.next = parent.stop


@inline
def report(search: Search, depth: int) -> None:
    """Output the node's head and perfect extensions: a family of itemsets, or one candidate."""
    goal, node, out = search.goal, search.frames[unsigned(depth)], search.out
    length = node.n_head + node.n_optional
    out.tally[unsigned(depth + DEEPEST * node.n_optional)] += 1
    if goal.tally_only or (goal.target != ALL and length > goal.max_length):
        return
    if length >= goal.min_length:
        progress = search.progress[0]
        family = unsigned(progress.families)
        start = signed(out.offsets[family])
        copy_run(search.head, 0, node.n_head, out.items, start)
        copy_run(search.optional, 0, node.n_optional, out.items, start + node.n_head)
        out.optional[family] = node.n_optional if goal.target == ALL else 0
        out.counts[family] = node.count
        progress.families += 1
        out.offsets[unsigned(progress.families)] = start + length
