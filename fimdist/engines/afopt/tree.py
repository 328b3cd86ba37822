"""The AFOPT-tree: a prefix tree with the rarest item first, read top-down and pushed right.

A node is four cells: its slot, the weight of the rows that end there, its first child and its next
sibling. Siblings are in descending slot order. Cell frame.data + s is the root of slot s.
"""

from fimdist.core.jit.arrays import ConstUInt32s, UInt32s, signed
from fimdist.core.jit.compiler import inline, step
from fimdist.engines.database.baskets import add_basket, has_room
from fimdist.engines.database.rows import row_end, row_items, row_weight
from fimdist.engines.search.state import TREE, Record, Search

_SLOT, _WEIGHT, _CHILD, _SIBLING, _NODE = range(5)
_NONE = 0  # the rows lie before the tree, so no node is at cell 0


@step
def fits(search: Search, frame: Record, rows: ConstUInt32s) -> bool:
    """Whether there is room even if no two rows share a node, and weights fit a cell."""
    room = len(search.cells) - frame.top - frame.n_items
    return _NODE * len(rows) <= room and frame.count < 2**32


@step
def build(search: Search, frame: Record, rows: ConstUInt32s) -> None:
    cells, frame.kind, frame.data = search.cells, TREE, frame.top
    top = frame.data + frame.n_items
    cells[frame.data : top] = _NONE
    at = 0
    while at < len(rows):
        items, node = row_items(rows, at), _NONE
        for slot in items[::-1]:
            if slot < frame.next:
                link = _find(cells, node + _CHILD if node else frame.data + slot, slot)
                node = signed(cells[link])
                if node == _NONE or cells[node + _SLOT] != slot:
                    cells[top + _SLOT], cells[top + _WEIGHT] = slot, 0
                    cells[top + _CHILD], cells[top + _SIBLING] = _NONE, node
                    cells[link] = node = top
                    top += _NODE
        if node:
            cells[node + _WEIGHT] += row_weight(rows, at)
        at = row_end(rows, at)
    frame.top = top


@inline
def _find(cells: UInt32s, link: int, slot: int) -> int:
    """Follow siblings from `link` to the cell that points, or would point, to the slot's node."""
    while cells[link] != _NONE and cells[cells[link] + _SLOT] > slot:
        link = cells[link] + _SIBLING
    return link


@step
def gather(search: Search, frame: Record) -> int:
    """Copy the paths of branch `next` to the baskets; return their number, or -1 if too many."""
    cells, root = search.cells, search.cells[frame.data + frame.next]
    if root == _NONE:
        return 0
    path, above = search.scratch.run, search.scratch.keys
    n, depth, node = 0, 0, signed(cells[root + _CHILD])
    while node != _NONE or depth > 0:
        if node == _NONE:
            depth -= 1
            node = cells[above[depth] + _SIBLING]
            continue
        path[depth], above[depth] = cells[node + _SLOT], node
        depth += 1
        if cells[node + _WEIGHT]:
            if not has_room(search.baskets, n, depth):
                n = -1
                break
            add_basket(search.baskets, n, path, 0, depth, cells[node + _WEIGHT])
            n += 1
        node = cells[node + _CHILD]
    _push_right(cells, frame, root)
    return n


@step
def _push_right(cells: UInt32s, frame: Record, root: int) -> None:
    """Merge the subtrees below a mined root into the roots of their own items.

    A node that meets its twin has its children merged next. It waits on a list through its own
    sibling cell and keeps the twin in its slot cell, so the merge needs no stack.
    """
    waiting, source, target = _NONE, signed(root), _NONE
    while source != _NONE:
        node, link = signed(cells[source + _CHILD]), target + _CHILD
        while node != _NONE:
            slot, following = cells[node + _SLOT], cells[node + _SIBLING]
            link = _find(cells, link if target else frame.data + slot, slot)
            twin = cells[link]
            if twin != _NONE and cells[twin + _SLOT] == slot:
                cells[twin + _WEIGHT] += cells[node + _WEIGHT]
                cells[node + _SLOT], cells[node + _SIBLING], waiting = twin, waiting, node
            else:
                cells[node + _SIBLING], cells[link] = twin, node
            node = following
        source = waiting
        if source != _NONE:
            target, waiting = cells[source + _SLOT], cells[source + _SIBLING]
