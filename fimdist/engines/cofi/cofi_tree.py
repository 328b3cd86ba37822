"""The COFI-tree of one item: its FP-tree paths, upside down, with only locally frequent items."""

from fimdist.core.jit.arrays import UInt32s, unsigned
from fimdist.core.jit.compiler import step
from fimdist.core.jit.runs import copy_run
from fimdist.engines.cofi import prefix_tree
from fimdist.engines.cofi.prefix_tree import ROOT, Tree
from fimdist.engines.database.rows import HEADER, row_length, row_weight


@step
def build(tree: Tree) -> int:
    """Grow the tree below its root; return the number of its nodes, or -1 if they do not fit."""
    node, n_nodes = ROOT, ROOT + 1
    while node < n_nodes:
        if tree.nodes[unsigned(node)].n_rows > 1:
            n_nodes = prefix_tree.split(tree, node, n_nodes)
        node += 1
    return n_nodes


@step
def participate(tree: Tree, n_nodes: int) -> None:
    """Give each node's row the weight of the node's branch, if it has any.

    That is the node's support less its participation in the branches of its children. So children
    go first, and each passes its whole support up: one step a node, not one an ancestor.
    """
    for at in range(n_nodes - 1, ROOT, -1):
        node = tree.nodes[unsigned(at)]
        weight = node.support - node.participation
        if weight:
            tree.cells[unsigned(node.row + 1)] = weight
        node.participation += weight
        tree.nodes[node.parent].participation += node.support


@step
def copy_branches(cells: UInt32s, row: int, end: int, to: int) -> int:
    """Copy the rows of cells[row:end] that have a weight to cells[to:], and return their end."""
    while row < end:
        size = HEADER + row_length(cells, row)
        copy_run(cells, row, size, cells, to)
        to, row = to + size * (row_weight(cells, row) > 0), row + size
    return to
