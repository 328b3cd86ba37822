"""The AFOPT-tree: a prefix tree with the rarest item first, read top-down and pushed right.

A node is four cells: its slot, the weight of the rows that end there, its first child and its next
sibling. Siblings are in descending slot order. Cell frame.afopt_tree.roots + s points to the
root of slot s.
"""

from fimdist.core.jit.arrays import UInt32s, signed
from fimdist.core.jit.compiler import inline, step
from fimdist.engines.database.flat_rows import add_row
from fimdist.engines.database.rows import row_end, row_items, row_weight
from fimdist.engines.search.state import AFOPT_TREE, Record, Search

_SLOT, _WEIGHT, _CHILD, _SIBLING, _NODE = range(5)
_NONE = 0  # the rows lie before the tree, so no node is at cell 0


@step
def fits(search: Search, frame: Record, start: int, end: int) -> bool:
    """Whether there is room even if no two rows share a node, and weights fit a cell."""
    return end + frame.next + _NODE * (end - start) <= len(search.cells) and frame.count < 2**32


@step
def build(search: Search, frame: Record, start: int, end: int) -> None:
    """Make the tree of the slots before `next`, after the sorted rows in cells[start:end]."""
    cells, rows, top = search.cells, search.cells[start:end], end + frame.next
    frame.representation, frame.afopt_tree.roots = AFOPT_TREE, end
    cells[end:top] = _NONE
    at = 0
    while at < len(rows):
        items, node = row_items(rows, at), _NONE
        for slot in items[::-1]:
            if slot < frame.next:
                link = _find(cells, node + _CHILD if node else end + slot, slot)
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
    """Gather the paths of branch `next` and push them right; say how many, or -1 if too many."""
    cells, root = search.cells, search.cells[frame.afopt_tree.roots + frame.next]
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
            if not add_row(search.gathered, n, path, 0, depth, cells[node + _WEIGHT]):
                n = -1
                break
            n += 1
        node = cells[node + _CHILD]
    _push_right(cells, frame, root)
    return n


@step
def _push_right(cells: UInt32s, frame: Record, root: int) -> None:
    """Merge the subtrees below a mined root into the roots of their own items.

    Where the target already has a node for the same slot, the two nodes' children are merged next.
    The node waits for that on a list through its sibling cell, with its match in its slot cell, so
    the merge needs no stack.
    """
    waiting, source, target = _NONE, signed(root), _NONE
    while source != _NONE:
        node, link = signed(cells[source + _CHILD]), target + _CHILD
        while node != _NONE:
            slot, following = cells[node + _SLOT], cells[node + _SIBLING]
            link = _find(cells, link if target else frame.afopt_tree.roots + slot, slot)
            match = cells[link]
            if match != _NONE and cells[match + _SLOT] == slot:
                cells[match + _WEIGHT] += cells[node + _WEIGHT]
                cells[node + _SLOT], cells[node + _SIBLING], waiting = match, waiting, node
            else:
                cells[node + _SIBLING], cells[link] = match, node
            node = following
        source = waiting
        if source != _NONE:
            target, waiting = cells[source + _SLOT], cells[source + _SIBLING]
