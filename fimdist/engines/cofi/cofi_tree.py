"""The COFI-tree of one item: its FP-tree paths, upside down, with only locally frequent items."""

from fimdist.core.jit.arrays import UInt32s
from fimdist.core.jit.compiler import step
from fimdist.engines.cofi import prefix_tree
from fimdist.engines.cofi.prefix_tree import END, NODE, PARENT, PARTICIPATION, ROOT, SUPPORT
from fimdist.engines.database.baskets import Baskets
from fimdist.engines.database.rows import HEADER, close_row


@step
def build(room: UInt32s, baskets: Baskets, n: int, count: int) -> int:
    """Make the tree of n recoded paths, whose root has this count; return the end of its nodes."""
    tree = prefix_tree.new_tree(room, n, baskets.offsets[n])
    tree.nodes[ROOT + SUPPORT] = count
    for basket in range(n):
        path = baskets.items[baskets.offsets[basket] : baskets.offsets[basket + 1]]
        prefix_tree.insert(tree, path, baskets.weights[basket])
    return tree.nodes[END]


@step
def participate(nodes: UInt32s, cells: UInt32s, end: int) -> int:
    """Append the tree's weighted branches to cells[:end] as unsorted rows, and return their end.

    A node's branch weighs its support less its participation in the branches of its children. So
    children go first, and each passes its whole support up: one step a node, not one an ancestor.
    """
    for node in range(len(nodes) - NODE, ROOT, -NODE):
        weight = nodes[node + SUPPORT] - nodes[node + PARTICIPATION]
        nodes[node + PARTICIPATION] += weight
        nodes[nodes[node + PARENT] + PARTICIPATION] += nodes[node + SUPPORT]
        if weight:
            length = prefix_tree.climb(nodes, node, cells[end + HEADER :])
            end = close_row(cells, end, length, weight, cells[:0])
    return end
