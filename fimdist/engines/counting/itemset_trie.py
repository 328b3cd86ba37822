"""The itemsets to count, as a trie in which each path runs from the rarest item to the commonest.

Items are renamed to slots, the most frequent first. The trie is cut into branches. A branch has the
itemsets with one rarest item, its anchor, and is counted on the transactions that hold that item.
Where such a projection would not pay, the itemsets go to the last branch, whose anchor is the slot
after the last, and stands for all transactions.

Nodes lie in depth-first order, so a count needs no links but the one that skips a subtree.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists
from fimdist.core.jit.arrays import ConstUInt32s, Float64s, Int32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.engines.counting.recoding import recode
from fimdist.engines.database.rows import DROPPED

# A node's three fields, its count, its sum of values, and at worst a column of its own.
NODE_BYTES = 12 + 8 + 8 + 4
# Costs in units of one bit set in a bitmap: fetching a row, intersecting 512 rows, sorting an item.
_FETCH_COST, _VECTOR_COST, _SORT_COST = 10, 2, 3


class TrieNodes(NamedTuple):
    column: UInt32s  # its item, as a place among the branch's columns
    depth: UInt32s  # from 0
    after: UInt32s  # the first node that is not below it


class Branches(NamedTuple):
    """Branch b has the nodes and the columns from its starts up to those of branch b + 1."""

    anchors: UInt32s
    node_starts: UInt32s
    column_starts: UInt32s
    columns: UInt32s  # the slots that occur in each branch


class ItemsetTrie(NamedTuple):
    nodes: TrieNodes
    branches: Branches
    node_of: UInt32s  # by itemset; equal itemsets share one
    slots: UInt32s  # by code; DROPPED for an item that is in no itemset
    n_slots: int
    longest: int
    sorts: bool  # whether it pays to sort each row, so that a branch reads it only up to its anchor

    @property
    def has_unanchored(self) -> bool:
        """Whether the last branch has any itemset."""
        return self.branches.node_starts[-1] > self.branches.node_starts[-2]


def build_tries(itemsets: Lists, supports: Float64s, max_nodes: int) -> Iterator[ItemsetTrie]:
    """Tries for runs of the itemsets, in their order: one, unless it would be too large.

    No itemset is empty. supports[code] is about the share of the transactions that hold an item,
    which decides how fast the counting is, and nothing else.
    """
    slots = np.full(len(supports), DROPPED)
    _clear(itemsets.codes, slots)
    used = np.flatnonzero(slots == 0)
    used = used[np.argsort(-supports[used], kind="stable")]
    slots[used] = np.arange(len(used))
    waiting = [recode(itemsets, slots)]
    del itemsets  # Here and below, the next step has a use for the memory.
    while waiting:
        paths = waiting.pop()
        n = len(paths.offsets) - 1
        if trie := _build(paths, slots, supports[used], max_nodes):
            del paths
            yield trie
        else:
            waiting += [paths.view(slice(n // 2, n)), paths.view(slice(0, n // 2))]


def building_bytes(codes: np.ndarray, itemsets: np.ndarray) -> np.ndarray:
    """The most that `build_tries` holds: the codes twice, or once with their links and nodes."""
    return np.maximum(8 * codes + 8 * itemsets, 4 * codes + 44 * itemsets)


def _build(paths: Lists, slots: UInt32s, supports: Float64s, max_nodes: int) -> ItemsetTrie | None:
    """`supports` are by slot."""
    n_slots = len(supports)
    rarest = paths.codes[paths.offsets[1:] - 1]
    anchors, branch_of = _choose_anchors(np.bincount(rarest, minlength=n_slots), supports)

    longest = int(paths.lengths().max(initial=0))
    room, n = min(len(paths.codes), max(max_nodes, longest)), len(rarest)
    nodes = TrieNodes(*(np.empty(room, np.uint32) for _ in TrieNodes._fields))
    node_starts, column_starts = np.zeros((2, len(anchors) + 1), np.uint32)
    branches = Branches(anchors, node_starts, column_starts, np.empty(room, np.uint32))
    sorts = _pays_to_sort(anchors[:-1], supports)
    trie = ItemsetTrie(nodes, branches, np.empty(n, np.uint32), slots, n_slots, longest, sorts)
    by_slot, by_branch = np.full(n_slots, _END, np.int32), np.full(len(anchors), _END, np.int32)
    stack = np.empty(3 * (n + 1), np.int32)
    work = _Work(paths, np.empty(n, np.int32), by_slot, by_branch, by_slot.copy(), stack)
    if not _insert(trie, branch_of, work):
        return None
    return trie._replace(nodes=TrieNodes(*(field[: node_starts[-1]] for field in nodes)))


@kernel
def _clear(codes: ConstUInt32s, slots: UInt32s) -> None:
    """slots[codes] = 0, for which NumPy would first widen the codes."""
    for code in codes:
        slots[code] = 0


def _choose_anchors(itemsets: np.ndarray, supports: Float64s) -> tuple[UInt32s, UInt32s]:
    """The anchors, and the branch of each slot, given how many itemsets have it as their rarest."""
    saved = itemsets * (1 - supports) * _VECTOR_COST / 512
    loss = supports * (_FETCH_COST + np.cumsum(supports)) - saved
    projected = loss < 0
    if loss[~projected & (itemsets > 0)].sum() < _FETCH_COST + supports.sum():
        projected = itemsets > 0  # The last branch would cost more, since it reads every row.
    anchors = np.append(np.flatnonzero(projected), len(supports))
    branch_of = np.where(projected, np.cumsum(projected) - 1, len(anchors) - 1)
    return anchors.astype(np.uint32), branch_of.astype(np.uint32)


def _pays_to_sort(anchors: UInt32s, supports: Float64s) -> bool:
    rarer = supports.sum() - np.cumsum(supports)
    return bool((supports * rarer)[anchors].sum() > _SORT_COST * supports.sum())


_END = -1


class _Work(NamedTuple):
    """The itemsets below a node form a linked list, which is split by their next items."""

    paths: Lists
    following: Int32s  # by itemset: the next in its list
    by_slot: Int32s  # the first of each list that is being made
    by_branch: Int32s
    column_of: Int32s  # by slot: its latest place in `Branches.columns`
    stack: Int32s  # for each node that is yet to be written: slot, depth, first itemset


@kernel
def _insert(trie: ItemsetTrie, branch_of: ConstUInt32s, work: _Work) -> bool:
    """A radix sort from the first item on, which meets the nodes in order. False if too many."""
    nodes, branches, stack = trie.nodes, trie.branches, work.stack
    for itemset in range(len(trie.node_of)):
        branch = branch_of[work.paths.codes[work.paths.offsets[itemset + 1] - 1]]
        work.following[itemset], work.by_branch[branch] = work.by_branch[branch], itemset
    node = columns = 0
    for branch, first in enumerate(work.by_branch):
        top, first_column = _split(trie, work, signed(first), node, 0, 0), columns
        while top:
            if node == len(nodes.depth):
                return False
            top -= 3
            slot, depth = stack[top], signed(stack[top + 1])
            if work.column_of[slot] < first_column:
                work.column_of[slot], branches.columns[columns] = columns, slot
                columns += 1
            nodes.column[node], nodes.depth[node] = work.column_of[slot] - first_column, depth
            top = _split(trie, work, signed(stack[top + 2]), node, depth + 1, top)
            node += 1
        branches.node_starts[branch + 1], branches.column_starts[branch + 1] = node, columns
    _link_past_subtrees(nodes, node)
    return True


@inline
def _split(trie: ItemsetTrie, work: _Work, itemset: int, node: int, depth: int, top: int) -> int:
    """Stack the node's children, which lie at `depth`, and return the stack's new top."""
    paths, following, by_slot, _, _, stack = work
    bottom = top
    while itemset != _END:
        here = unsigned(itemset)
        itemset, at = signed(following[here]), paths.offsets[here + unsigned(1)] - 1 - depth
        if at < paths.offsets[here]:
            trie.node_of[here] = node
        else:
            stack[unsigned(top)] = slot = paths.codes[unsigned(at)]
            top += 3 * (by_slot[slot] == _END)
            following[here], by_slot[slot] = by_slot[slot], here
    for entry in range(bottom, top, 3):
        stack[entry + 1], stack[entry + 2] = depth, by_slot[stack[entry]]
        by_slot[stack[entry]] = _END
    return top


@step
def _link_past_subtrees(nodes: TrieNodes, n: int) -> None:
    for node in range(n - 1, -1, -1):
        after = node + 1
        while after < n and nodes.depth[after] > nodes.depth[node]:
            after = signed(nodes.after[after])
        nodes.after[node] = after
