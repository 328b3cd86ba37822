"""AFOPT-all, AFOPT-close and AFOPT-max: Algorithms 1 and 2, on an explicit stack."""

from fimdist.core.jit.compiler import inline, kernel
from fimdist.engines.afopt import arrays, piles, tree
from fimdist.engines.afopt.choice import merging_pays, represent
from fimdist.engines.database.baskets import pack
from fimdist.engines.database.rows import Packing, start_merging
from fimdist.engines.search import horizontal
from fimdist.engines.search.depth_first import advance
from fimdist.engines.search.state import (
    BRANCH_TOO_LARGE,
    HORIZONTAL,
    MAXIMAL,
    PILES,
    RUNNING,
    TREE,
    UNLOADED,
    Search,
)


@kernel
def plant(search: Search, end: int) -> None:
    """Give the first frame the packed rows in cells[:end]."""
    represent(search, search.progress[0].depth, search.frames[0].top, end)


@kernel
def resume(search: Search, work_limit: int) -> int:
    """Search on, and return why it stopped."""
    status = RUNNING
    while status == RUNNING:
        status = advance(search, work_limit)
        if status == HORIZONTAL:
            status = open_branch(search)
    return status


@inline
def open_branch(search: Search) -> int:
    """Open the next branch of piles, arrays or a tree, and construct its conditional database."""
    progress = search.progress[0]
    parent, depth = search.frames[progress.depth], progress.depth + 1
    if parent.kind == PILES:
        n = piles.gather(search, parent)
    else:
        n = tree.gather(search, parent) if parent.kind == TREE else arrays.gather(search, parent)
    if n < 0:
        return BRANCH_TOO_LARGE
    if horizontal.open_gathered(search, depth, n) and (
        horizontal.make_leaves(search, search.frames[depth]) or _construct(search, depth, n)
    ):
        progress.depth = depth
    return RUNNING


@inline
def _construct(search: Search, depth: int, n: int) -> bool:
    node, baskets = search.frames[depth], search.baskets
    chosen = horizontal.recode_gathered(search, node, n)
    recent, merged = search.scratch.recent, n * merging_pays(search, node, n)
    recent = recent[: start_merging(recent, merged, node.n_items, baskets.offsets[n])]
    end = pack(baskets, chosen, Packing(search.cells, recent, sort=False), node.top)
    if end < 0:
        node.kind = UNLOADED
        return True
    return take_rows(search, depth, node.top, end)


@inline
def take_rows(search: Search, depth: int, start: int, end: int) -> bool:
    """Make cells[start:end] the node's database; return whether the search must go below it."""
    if search.goal.target == MAXIMAL and horizontal.look_ahead(
        search, depth, search.cells, start, end
    ):
        return False
    represent(search, depth, start, end)
    return True
