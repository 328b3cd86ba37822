"""The prefix tree under the FP-tree and the COFI-tree. It is built over packed rows, which stay.

A node stands for the rows that share their first `depth` items, so its path to the root is the
start of any of those rows, and is read in one run. A node is split by the next item of its rows:

    order   | rows of the node ................ |
            | child 3 | child 2 ...... | child 1 | (rows that end at the node are left out)

A node with one row is not split. It stands for the whole rest of that row, which is a single path.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step, view
from fimdist.engines.database.rows import HEADER, prefetch_row, row_end, row_length, row_weight
from fimdist.engines.search.state import Search, record

NODE = record(
    slot=np.uint32,
    depth=np.uint32,
    support=np.uint32,
    participation=np.uint32,
    parent=np.uint32,
    row=np.uint32,  # one of its rows; if some end at the node, one of those
    first=np.uint32,  # its rows are order[first : first + n_rows]
    n_rows=np.uint32,
)
NODE_CELLS = NODE.itemsize // 4
Nodes = Annotated[NDArray[Any], numba.from_dtype(NODE)[::1]]
ROOT = 0
_CELLS_PER_ROW = 3  # in `order` and `moving`
_PREFETCH_ROWS = 16  # about one wait for memory


class Tree(NamedTuple):
    cells: UInt32s  # where the rows lie
    upside_down: bool  # whether paths read rows from their end
    nodes: Nodes
    order: UInt32s  # the rows' positions
    moving: UInt32s  # while a node is split: each of its rows, and that row's child
    child_of: UInt32s  # while a node is split: its child for each slot, or any number


@inline
def fits(search: Search, top: int, most_rows: int) -> bool:
    """Whether the root of so many rows fits from cell `top` on."""
    return top + _CELLS_PER_ROW * most_rows + _PREFETCH_ROWS + 2 * NODE_CELLS <= len(search.cells)


@view
def new_tree(search: Search, arena: Nodes, top: int, most_rows: int, upside_down: bool) -> Tree:
    """Room for a tree from cell `top` on. `arena` is the search's cells, seen as nodes."""
    moving = top + most_rows + _PREFETCH_ROWS
    nodes = arena[(top + _CELLS_PER_ROW * most_rows + _PREFETCH_ROWS) // NODE_CELLS + 1 :]
    cells = search.cells
    return Tree(cells, upside_down, nodes, cells[top:], cells[moving:], search.scratch.run)


@step
def make_root(tree: Tree, row: int, end: int, support: int) -> None:
    """Give the root all the rows in cells[row:end]."""
    root, n = tree.nodes[ROOT], 0
    root.row = row
    while row < end:
        tree.order[unsigned(n)], n, row = row, n + 1, row_end(tree.cells, row)
    root.depth, root.support, root.participation, root.first, root.n_rows = 0, support, 0, 0, n


@inline
def split(tree: Tree, parent: int, start: int) -> int:
    """Write the node's children from nodes[start] on; return their end, or -1 if they may not fit.

    A row that ends at the node loses its weight, which the node's support has counted.
    """
    cells, upside_down, nodes, order, moving, child_of = tree
    node = nodes[unsigned(parent)]
    depth, first, n_rows = signed(node.depth), signed(node.first), signed(node.n_rows)
    if start + min(n_rows, len(child_of)) > len(nodes):
        return -1
    end, n_moving = start, 0
    for at in range(first, first + n_rows):
        prefetch_row(cells, order[unsigned(at + _PREFETCH_ROWS)])
        row = signed(order[unsigned(at)])
        length = row_length(cells, row)
        if length == depth:
            node.row, cells[unsigned(row + 1)] = row, 0
            continue
        slot = cells[unsigned(row + HEADER + (length - 1 - depth if upside_down else depth))]
        new = nodes[unsigned(end)]  # written whether or not it is needed, to spare a branch
        new.slot, new.support, new.n_rows, new.row = slot, 0, 0, row
        child = min(unsigned(child_of[slot] - start), unsigned(end - start)) + unsigned(start)
        child = signed(child) if nodes[child].slot == slot else end
        child_of[slot], end = child, end + (child == end)
        nodes[unsigned(child)].support += row_weight(cells, row)
        nodes[unsigned(child)].n_rows += 1
        moving[unsigned(n_moving)], moving[unsigned(n_moving + 1)] = row, child
        n_moving += 2
    # The last child's rows come first: a stack takes it first, and prefetching looks to the right.
    for child in range(end - 1, start - 1, -1):
        new = nodes[unsigned(child)]
        first += new.n_rows
        new.depth, new.parent, new.participation, new.first = depth + 1, parent, 0, first
    for at in range(0, n_moving, 2):
        new = nodes[moving[unsigned(at + 1)]]
        new.first -= 1
        order[new.first] = moving[unsigned(at)]
    return end
