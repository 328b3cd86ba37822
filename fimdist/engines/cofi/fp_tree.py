"""The FP-tree of a task's sorted rows: most frequent item first, read through its node links.

Following links and parents one by one would wait on memory at every step. So an item's chain is an
array, which can be fetched ahead, and each node points to a row that begins with its whole path.
From cell frame.fp_tree.chain_ends on, with the columns as the header table (column.at):

    rows | the end of each slot's chain | chain of slot `stop` | ... | chain of slot `next` - 1
"""

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import AHEAD, prefetch
from fimdist.engines.cofi import prefix_tree
from fimdist.engines.cofi.prefix_tree import ROOT, Nodes
from fimdist.engines.database.flat_rows import add_row
from fimdist.engines.database.rows import HEADER, prefetch_row, row_end, row_length
from fimdist.engines.search.state import FP_TREE, Record, Search

_ROW, _ABOVE, _SUPPORT, _LINK_CELLS = range(4)  # _ABOVE is the number of the node's ancestors
_PREFETCH_CELLS = 16 * _LINK_CELLS  # about one wait for memory


@inline
def build(search: Search, arena: Nodes, frame: Record, end: int) -> None:
    """Make the tree of the rows in cells[:end], if it fits after them."""
    top = end + frame.next
    if top > len(search.cells):
        return
    ends = search.cells[end:top]
    n_rows = _count_occurrences(search.cells, end, frame.stop, ends)
    for slot in range(frame.stop, frame.next):
        size = ends[slot]
        search.columns[slot].at = ends[slot] = top
        top += _LINK_CELLS * size
    if not prefix_tree.fits(search, top + _PREFETCH_CELLS, n_rows):
        return
    tree = prefix_tree.new_tree(search, arena, top, n_rows, False)
    prefix_tree.make_root(tree, 0, end, frame.count)
    height = ROOT + 1  # the nodes are a stack: once in its chain, a node is needed no more
    while height > 0:
        node = tree.nodes[unsigned(height - 1)]
        if node.n_rows and node.depth:
            _link(search.cells, ends, frame.stop, node)
        if node.n_rows > (node.depth > 0):
            height, node.n_rows = prefix_tree.split(tree, height - 1, height), 0
        else:
            height -= 1
    if height == 0:
        frame.representation, frame.fp_tree.chain_ends, frame.top = FP_TREE, end, top


@step
def _count_occurrences(cells: UInt32s, end: int, first_slot: int, counts: UInt32s) -> int:
    """Count the rows that hold each slot from `first_slot` on, and return the number of rows."""
    counts[:] = 0
    row = n_rows = 0
    while row < end:
        at = row_end(cells, row) - 1
        while at >= row + HEADER and cells[unsigned(at)] >= first_slot:
            counts[cells[unsigned(at)]] += 1
            at -= 1
        row, n_rows = row_end(cells, row), n_rows + 1
    return n_rows


@inline
def _link(cells: UInt32s, ends: UInt32s, first_slot: int, node: Record) -> None:
    """Add the node to its item's chain; and so each node of the single path that it stands for."""
    row, depth = signed(node.row), signed(node.depth)
    above = (row_length(cells, row) if node.n_rows == 1 else depth) - 1
    while above >= depth - 1 and cells[unsigned(row + HEADER + above)] >= first_slot:
        slot = cells[unsigned(row + HEADER + above)]
        at = signed(ends[slot])
        cells[unsigned(at + _ROW)], cells[unsigned(at + _ABOVE)] = row, above
        cells[unsigned(at + _SUPPORT)], ends[slot] = node.support, at + _LINK_CELLS
        prefetch(cells, at + AHEAD)
        above -= 1


@step
def gather(search: Search, frame: Record) -> int:
    """Gather the paths above the nodes of branch `next`; say how many, or -1 if too many."""
    cells, gathered, n = search.cells, search.gathered, 0
    start, end = search.columns[frame.next].at, cells[frame.fp_tree.chain_ends + frame.next]
    for at in range(start, end, _LINK_CELLS):
        prefetch_row(cells, cells[unsigned(at + _PREFETCH_CELLS + _ROW)])
        row, above = signed(cells[unsigned(at + _ROW)]), signed(cells[unsigned(at + _ABOVE)])
        if not add_row(gathered, n, cells, row + HEADER, above, cells[unsigned(at + _SUPPORT)]):
            return -1
        n += 1
    return n
