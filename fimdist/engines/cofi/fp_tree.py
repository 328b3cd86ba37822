"""The FP-tree: most frequent item first, read bottom-up along each item's node links.

Its nodes start at cell frame.data, and the columns are its header table: column.at is the first
node of the item's chain.
"""

from fimdist.core.jit.arrays import ConstUInt32s, signed
from fimdist.core.jit.compiler import step
from fimdist.core.jit.vectors import prefetch
from fimdist.engines.cofi import prefix_tree
from fimdist.engines.cofi.prefix_tree import END, LINK, NODE, PARENT, ROOT, SLOT, SUPPORT
from fimdist.engines.database.baskets import add_basket, has_room
from fimdist.engines.database.rows import measure, row_end, row_items, row_weight
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import FP_TREE, UNLOADED, Record, Search


@step
def build(search: Search, frame: Record, rows: ConstUInt32s) -> None:
    """Build the tree at frame.top, or leave the frame UNLOADED if there may be no room."""
    room, shape, frame.kind = (
        search.cells[frame.top :],
        measure(rows, search.scratch.planes),
        UNLOADED,
    )
    if not prefix_tree.fits(room, shape.rows, shape.items):
        return
    tree, at = prefix_tree.new_tree(room, shape.rows, shape.items), 0
    while at < len(rows):
        prefix_tree.insert(tree, row_items(rows, at), row_weight(rows, at))
        at = row_end(rows, at)
    nodes, header = tree.nodes, columns_of(search, frame)
    for column in header:
        column.at = ROOT
    for node in range(NODE, nodes[END], NODE):
        column = header[nodes[node + SLOT]]
        nodes[node + LINK], column.at = column.at, node
    frame.kind, frame.data, frame.top = FP_TREE, frame.top, frame.top + nodes[END]
    progress = search.progress[0]
    progress.fp_nodes = max(progress.fp_nodes, nodes[END] // NODE)


@step
def gather(search: Search, frame: Record) -> int:
    """Copy the paths above branch `next` to the baskets; return their number, or -1 if too many."""
    nodes, path = search.cells[frame.data :], search.scratch.run
    n, node = 0, search.columns[frame.columns + frame.next].at
    while node != ROOT:
        following = signed(nodes[node + LINK])
        prefetch(nodes, following)
        length = prefix_tree.climb(nodes, signed(nodes[node + PARENT]), path)
        if not has_room(search.baskets, n, length):
            return -1
        add_basket(search.baskets, n, path, 0, length, nodes[node + SUPPORT])
        n, node = n + 1, following
    return n
