"""The prefix tree under the FP-tree, the COFI-tree and the candidate list.

A node is four cells, and is known by the first. A parent comes before its children, and a path
that is new lies in one piece: so a child is either the very next node, or listed in `table`.
"""

from typing import NamedTuple

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.hashing import GOLDEN

# The fourth cell is the node link of an FP-tree, and the participation counter of a COFI-tree.
SLOT, SUPPORT, PARENT, LINK, NODE = range(5)
PARTICIPATION = LINK
ROOT = 0
END = ROOT + SLOT  # the root has no slot, and keeps the end of the nodes there


class Tree(NamedTuple):
    nodes: UInt32s
    table: UInt32s


@step
def fits(room: UInt32s, forks: int, nodes: int) -> bool:
    return 4 * (forks + 1) + NODE * (nodes + 1) <= len(room)


@step
def new_tree(room: UInt32s, forks: int, nodes: int) -> Tree:
    """An empty tree at the start of `room`; at most `forks` paths will leave an older one."""
    size = 2
    while size < 2 * forks:
        size *= 2
    end = NODE * (nodes + 1)
    tree = Tree(room[:end], room[end : end + size])
    tree.table[:] = ROOT
    tree.nodes[:NODE] = 0
    tree.nodes[END] = NODE
    return tree


@step
def insert(tree: Tree, path: UInt32s, weight: int) -> None:
    node = signed(ROOT)
    for slot in path:
        node = child(tree, node, slot)
        tree.nodes[unsigned(node + SUPPORT)] += weight


@inline
def child(tree: Tree, parent: int, slot: int) -> int:
    """The parent's child for this slot, which is made if it is new."""
    nodes, table, node = tree.nodes, tree.table, parent + NODE
    end = signed(nodes[END])
    if node != end:
        if _is_child(nodes, node, parent, slot):
            return node
        last = unsigned(len(table) - 1)
        entry = unsigned(parent << 24 ^ slot) * GOLDEN >> unsigned(32) & last
        while table[entry] != ROOT:
            if _is_child(nodes, signed(table[entry]), parent, slot):
                return signed(table[entry])
            entry = (entry + unsigned(1)) & last
        table[entry] = end
    new = nodes[end:]
    new[SLOT], new[SUPPORT], new[PARENT], new[LINK] = slot, 0, parent, 0
    nodes[END] += NODE
    return end


@inline
def _is_child(nodes: UInt32s, node: int, parent: int, slot: int) -> bool:
    return (nodes[unsigned(node + PARENT)] == parent) & (nodes[unsigned(node + SLOT)] == slot)


@inline
def climb(nodes: UInt32s, node: int, path: UInt32s) -> int:
    """Write the slots from the node up to the root, and return their number."""
    length = 0
    while node != ROOT:
        path[unsigned(length)] = nodes[unsigned(node + SLOT)]
        length, node = length + 1, signed(nodes[unsigned(node + PARENT)])
    return length
