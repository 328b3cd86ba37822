"""A trie of itemsets that finds those contained in a given set, and looks at few others.

Node 0 is the root, so 0 also stands for "no node". A node's children are linked as siblings, for
a node that has few, and hashed by (parent, item), for one that has many.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Bytes, ConstUInt32s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import bucket_of, mix

_SLOTS_PER_NODE = 2
# With its place on a walk's stack, and the old slots beside the new while they grow.
NODE_BYTES = 4 * (6 + 2 * _SLOTS_PER_NODE)


class Trie(NamedTuple):
    item: UInt32s
    parent: UInt32s
    first_child: UInt32s
    next_sibling: UInt32s
    degree: UInt32s
    slots: UInt32s
    used: Int64s  # one number: how many nodes there are

    @classmethod
    def empty(cls, nodes: int) -> "Trie":
        """A trie that can come to hold so many nodes, as `with_slots_for` prepares it to."""
        columns = (np.zeros(nodes, np.uint32) for _ in range(5))
        return cls._make([*columns, np.zeros(1, np.uint32), np.ones(1, np.int64)])

    def with_slots_for(self, more: int) -> "Trie":
        """Slots grow with the nodes, since a table for the worst case would miss every cache."""
        wanted = min(self.used[0] + more, len(self.item))
        if _SLOTS_PER_NODE * wanted <= len(self.slots):
            return self
        slots = np.zeros(_SLOTS_PER_NODE * min(2 * wanted, len(self.item)), np.uint32)
        _rehash(grown := self._replace(slots=slots))
        return grown


class Walk(NamedTuple):
    """One thread's scratch for visiting the nodes whose paths lie within a set."""

    member: Bytes  # by item: whether it is in the set
    stack: UInt32s  # nodes to visit

    @classmethod
    def over(cls, trie: Trie, items: int) -> "Walk":
        return cls(np.zeros(items, np.uint8), np.empty(len(trie.item), np.uint32))


@inline
def child(trie: Trie, node: int, item: int) -> int:
    return int(trie.slots[_slot(trie, node, item)])


@inline
def descend(trie: Trie, node: int, item: int) -> int:
    """The child for `item`, which is added if need be."""
    slot = _slot(trie, node, item)
    if not trie.slots[slot]:
        new = trie.slots[slot] = trie.used[0]
        trie.used[0] += 1
        trie.item[new], trie.parent[new] = item, node
        trie.next_sibling[new], trie.first_child[node] = trie.first_child[node], new
        trie.degree[node] += 1
    return int(trie.slots[slot])


@inline
def mark(walk: Walk, items: ConstUInt32s, member: bool) -> None:
    for item in items:
        walk.member[item] = member


@inline
def push_children(trie: Trie, node: int, items: ConstUInt32s, walk: Walk, top: int) -> int:
    """Stack the node's children that are among the marked `items`; return the stack's new top."""
    if trie.degree[node] <= len(items):
        found = int(trie.first_child[node])
        while found:
            walk.stack[top] = found
            top += walk.member[trie.item[found]]
            found = int(trie.next_sibling[found])
    else:
        for item in items:
            walk.stack[top] = found = child(trie, node, item)
            top += found != 0
    return top


@kernel
def _rehash(trie: Trie) -> None:
    for node in range(1, trie.used[0]):
        trie.slots[_slot(trie, int(trie.parent[node]), trie.item[node])] = node


@inline
def _slot(trie: Trie, node: int, item: int) -> int:
    slot = int(np.int64(bucket_of(mix(np.uint64(node << 32 | item)), len(trie.slots))))
    while trie.slots[slot]:
        if trie.item[trie.slots[slot]] == item and trie.parent[trie.slots[slot]] == node:
            break
        slot = slot + 1 if slot + 1 < len(trie.slots) else 0
    return slot
