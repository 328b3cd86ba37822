"""The depth-first search on its explicit stack."""

from fimdist.core.jit.arrays import unsigned
from fimdist.core.jit.compiler import inline
from fimdist.engines.search import breadth_first, vertical
from fimdist.engines.search.node import has_output_room, open_node
from fimdist.engines.search.state import (
    BITMAPS,
    DEEPEST,
    DONE,
    HORIZONTAL,
    NODE_TOO_LARGE,
    PAUSED,
    RUNNING,
    UNLOADED,
    Search,
)


@inline
def advance(search: Search, work_limit: int) -> int:
    """Search on until the next branch is one for the engine (HORIZONTAL), or until it must stop."""
    depth = search.progress[0].depth
    while True:
        status, depth = backtrack(search, depth, work_limit)
        if status != RUNNING:
            break
        if breadth_first.suits(search, depth):
            breadth_first.finish(search, depth)
            continue
        parent = search.frames[unsigned(depth)]
        parent.next -= 1
        if not vertical.is_vertical(parent):
            status = HORIZONTAL
            break
        n_found = vertical.count_branch(search, depth + 1)
        depth += open_node(search, depth + 1, n_found) and vertical.descend(search, depth + 1)
    search.progress[0].depth = depth
    return status


@inline
def backtrack(search: Search, depth: int, work_limit: int) -> tuple[int, int]:
    """Whether the search can go on (RUNNING), and the deepest frame that has a branch left."""
    while search.frames[unsigned(depth)].next == search.frames[unsigned(depth)].stop:
        if depth == 0:
            return DONE, depth
        depth -= 1
    is_full = not has_output_room(search, 2, len(search.head))  # for a node and its leaf
    if search.progress[0].work >= work_limit or is_full:
        return PAUSED, depth
    return RUNNING if _has_room_below(search, depth) else NODE_TOO_LARGE, depth


@inline
def _has_room_below(search: Search, depth: int) -> bool:
    frame = search.frames[unsigned(depth)]
    prefix_cells = 2 * frame.bitmaps.size if frame.representation == BITMAPS else 0
    return (
        (frame.representation != UNLOADED)
        & (depth + 1 < DEEPEST)
        & (frame.columns + 2 * frame.n_items <= len(search.columns))
        & (frame.top + 2 * prefix_cells <= len(search.cells))
    )
