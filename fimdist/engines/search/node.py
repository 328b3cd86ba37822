"""Opening a node of the search tree, for every target, representation and engine."""

from typing import Any

from fimdist.core.jit.arrays import signed, unsigned
from fimdist.core.jit.compiler import anywhere, inline, step, view
from fimdist.core.jit.hashing import mix
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.search.state import (
    ALL,
    BY_ELIMINATED,
    BY_MERGE,
    COUNT_BITS,
    DEEPEST,
    MAXIMAL,
    NO_CHECK,
    SLOT_BITS,
    FrameColumns,
    Goal,
    Record,
    Search,
)

# A sort key is, from its top bit down: whether the item is eliminated, its count flipped, its slot.
_ELIMINATED = 1 << (SLOT_BITS + COUNT_BITS)
_SLOT_MASK = (1 << SLOT_BITS) - 1
_COUNT_MASK = _ELIMINATED - 1 - _SLOT_MASK
# Items come nearly in order, and a vector load stalls on keys that were only just written. So up
# to this many, insertion is quicker than `_sort_many`.
_MOST_INSERTED = 32
_CLASSES = _MOST_INSERTED  # of its counting sort; scratch.run then has a cell for each


@view
def columns_of(search: Search, frame: Record) -> FrameColumns:
    return search.columns[frame.columns : frame.columns + frame.n_items]


@anywhere
def counted(slot: Any, count: Any) -> Any:
    """A slot of the parent, and its count with the branch, in one word."""
    return count << SLOT_BITS | slot


@inline
def slot_of(found: int) -> int:
    return found & _SLOT_MASK


@inline
def visible_slots(search: Search, parent: Record) -> int:
    """How many of the parent's slots its current branch counts, its own among them or not."""
    if parent.check == BY_ELIMINATED:
        return parent.n_items
    is_last_level = parent.check == NO_CHECK and parent.n_head + 1 >= search.goal.max_length
    return 0 if is_last_level else parent.next


@step
def counts_below(search: Search, node: Record) -> float:
    """How many counts the subtree would take if its items were independent and equally common."""
    n, count = node.n_tail, float(search.columns[node.columns + node.n_tail // 2].count)
    share, sets, counts = count / node.count, float(n), 0.0
    for length in range(2, min(n, search.goal.max_length - node.n_head) + 1):
        counts += sets * (node.n_items - n + n * (node.check == BY_ELIMINATED) / 2)
        sets *= (n - length + 1) / length
        counts, count = counts + sets, count * share
        if count < search.goal.min_count:
            break
    return counts


@inline
def open_node(search: Search, depth: int, n_found: int) -> bool:
    """Make frame `depth` the node of its parent's branch; return whether to search below it."""
    return push_node(search, depth, n_found) and visit_node(search, depth)


@inline
def push_node(search: Search, depth: int, n_found: int) -> bool:
    """Fill the frame. scratch.found[:n_found] are the items that are frequent with the branch.

    False if an eliminated item is in every row: by Lemma 2, nothing here is closed or maximal.
    """
    parent, node = search.frames[unsigned(depth - 1)], search.frames[unsigned(depth)]
    branch = search.columns[unsigned(parent.columns + parent.next)]
    search.head[unsigned(parent.n_head)] = branch.item
    node.count, node.n_head = branch.count, parent.n_head + 1
    node.columns, node.top, node.pairs = parent.columns + parent.n_items, parent.top, 0
    node.check = BY_ELIMINATED if parent.check == BY_MERGE else parent.check
    return _choose_columns(search, parent, node, n_found)


@inline
def visit_node(search: Search, depth: int) -> bool:
    """Report the node if it is wanted, and return whether anything below it can be."""
    goal, node = search.goal, search.frames[unsigned(depth)]
    if goal.target != MAXIMAL:
        report(search, depth)
    elif node.n_tail == 0:
        end_maximal(search, depth, node.count, node.n_items > 0)
    can_grow = (node.n_tail > 0) & (_shortest(goal, node) < goal.max_length)
    wanted = can_grow & (node.n_tail >= items_needed(goal, node))
    return wanted and (goal.chance == 1 or node.n_head < 2 or _draw(search) < goal.chance)


@inline
def _shortest(goal: Goal, node: Record) -> int:
    """The length of the node's shortest itemset. A closed one has all its perfect extensions."""
    return node.n_head + node.n_optional * (goal.target != ALL)


@inline
def items_needed(goal: Goal, node: Record) -> int:
    """How many items of its tail the node must gain to reach `min_length`."""
    return goal.min_length - node.n_head - node.n_optional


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
    """Set aside the perfect extensions and order the other items by their local counts."""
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
        key, to = found ^ (_COUNT_MASK if in_tail else _COUNT_MASK | _ELIMINATED), n_items
        while in_tail and 0 < to < _MOST_INSERTED and keys[unsigned(to - 1)] > key:
            keys[unsigned(to)], to = keys[unsigned(to - 1)], to - 1
        keys[unsigned(to)] = key
        n_items, n_tail = n_items + 1, n_tail + in_tail
    if n_tail:
        if n_items > _MOST_INSERTED:
            _sort_many(search, n_items)
            keys = search.scratch.sorted_keys
        for slot in range(n_items):
            old = above[unsigned(keys[slot] & _SLOT_MASK)]
            new = search.columns[unsigned(node.columns + slot)]
            new.count, new.slot = (~keys[slot] & _COUNT_MASK) >> SLOT_BITS, keys[slot] & _SLOT_MASK
            new.at, new.item = old.at, old.item
    node.n_optional, node.n_items, node.n_tail = n_optional, n_items, n_tail
    node.next, node.stop = n_tail, 0
    node.whole_tail = n_tail + n_optional - parent.n_optional == parent.next
    return True


@step
def _sort_many(search: Search, n: int) -> None:
    """From scratch.keys to scratch.sorted_keys. The eliminated items come last, in any order.

    Most of so many items are barely frequent. A counting sort orders those, and leaves the others
    in the first class to be sorted as a run.
    """
    keys, ordered, ends = search.scratch.keys, search.scratch.sorted_keys, search.scratch.run
    ends[:_CLASSES] = end = 0
    for key in keys[:n]:
        ends[_count_class(search.goal, key)] += 1
    for count_class in range(_CLASSES):
        ends[count_class], end = end, end + ends[count_class]
    for key in keys[:n]:
        count_class = _count_class(search.goal, key)
        ordered[ends[count_class]] = key
        ends[count_class] += 1
    copy_run(ordered, 0, signed(ends[0]), keys, 0)
    sort_run(keys, 0, signed(ends[0]), ordered, 0)


@inline
def _count_class(goal: Goal, key: int) -> int:
    surplus = ((~key & _COUNT_MASK) >> SLOT_BITS) - goal.min_count
    return unsigned(_CLASSES - 1 if key & _ELIMINATED else max(_CLASSES - 2 - surplus, 0))


@inline
def end_maximal(search: Search, depth: int, count: int, extensible: bool) -> None:
    """The node with its whole tail has this count and is frequent, so it takes the tail in.

    That itemset is maximal unless an eliminated item is frequent with it (`extensible`).
    """
    node = search.frames[depth]
    if not extensible:
        for column in columns_of(search, node)[: node.n_tail]:
            search.optional[node.n_optional] = column.item
            node.n_optional += 1
        node.count, node.n_tail = count, 0
        report(search, depth)
    prune_siblings(search, depth)


@inline
def prune_siblings(search: Search, depth: int) -> None:
    """Call this when the node with its whole tail is known to be frequent.

    Lemma 3: if that itemset holds the parent's whole remaining tail, the later siblings yield only
    its subsets.
    """
    parent = search.frames[depth - 1]
    if search.frames[depth].whole_tail and parent.check != BY_MERGE:
        parent.next = parent.stop


@inline
def has_output_room(search: Search, n: int, length: int) -> bool:
    """Whether n more families of this length would fit."""
    (offsets, items), families = search.out.items, search.progress[0].families
    end = offsets[unsigned(families)] + n * length + SLACK
    return (families + n <= len(search.out.counts)) & (end <= len(items))


@inline
def add_to_tally(search: Search, depth: int, n_optional: int) -> None:
    search.out.tally[unsigned(depth + DEEPEST * n_optional)] += 1


@inline
def report(search: Search, depth: int) -> None:
    """Output the node's head and perfect extensions: a family of itemsets, or one candidate."""
    goal, node, out = search.goal, search.frames[unsigned(depth)], search.out
    add_to_tally(search, depth, node.n_optional)
    if goal.tally_only:
        return
    shortest, length = _shortest(goal, node), node.n_head + node.n_optional
    if shortest <= goal.max_length and length >= goal.min_length:
        (offsets, items), progress = out.items, search.progress[0]
        family = unsigned(progress.families)
        start = signed(offsets[family])
        copy_run(search.head, 0, node.n_head, items, start)
        copy_run(search.optional, 0, node.n_optional, items, start + node.n_head)
        out.optional[family], out.counts[family] = length - shortest, node.count
        progress.families += 1
        offsets[unsigned(progress.families)] = start + length
