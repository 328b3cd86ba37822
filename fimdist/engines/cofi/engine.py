"""The COFI algorithm: build, prune and mine one COFI-tree at a time, on an explicit stack."""

from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.afopt import engine as afopt
from fimdist.engines.afopt.choice import represent
from fimdist.engines.cofi import candidates, cofi_tree, fp_tree, prefix_tree
from fimdist.engines.database.rows import HEADER, sort_rows
from fimdist.engines.representations import buckets
from fimdist.engines.search import horizontal
from fimdist.engines.search.depth_first import advance
from fimdist.engines.search.state import (
    ALL,
    BRANCH_TOO_LARGE,
    FP_TREE,
    HORIZONTAL,
    RUNNING,
    UNLOADED,
    Search,
)

_BUCKETS_PER_CELL = 16  # the transform adds a vector of buckets in the time a tree takes for a cell


@kernel
def plant(search: Search, end: int) -> None:
    """Give the first frame the packed rows in cells[:end]."""
    frame = search.frames[0]
    if frame.witnessed or frame.count >= 2**32:
        # An FP-tree's paths lack the witnesses, and its counters have 32 bits.
        represent(search, search.progress[0].depth, frame.top, end)
    else:
        frame.top = end
        fp_tree.build(search, frame, search.cells[:end])


@kernel
def resume(search: Search, work_limit: int) -> int:
    """Search on, and return why it stopped."""
    status = RUNNING
    while status == RUNNING:
        status = advance(search, work_limit)
        if status == HORIZONTAL:
            is_ours = search.frames[search.progress[0].depth].kind == FP_TREE
            status = _open_branch(search) if is_ours else afopt.open_branch(search)
    return status


@inline
def _open_branch(search: Search) -> int:
    progress = search.progress[0]
    depth, n = progress.depth + 1, fp_tree.gather(search, search.frames[progress.depth])
    if n < 0:
        return BRANCH_TOO_LARGE
    if horizontal.open_gathered(search, depth, n) and (
        horizontal.make_leaves(search, search.frames[depth]) or _mine_tree(search, depth, n)
    ):
        progress.depth = depth
    return RUNNING


@inline
def _mine_tree(search: Search, depth: int, n: int) -> bool:
    """Build the node's COFI-tree from n paths; return whether the search must go below it."""
    node, baskets, progress = search.frames[depth], search.baskets, search.progress[0]
    horizontal.recode_gathered(search, node, n)
    start = node.top
    progress.cofi_tree = start + baskets.offsets[n] + HEADER * n + SLACK  # after its branches
    room = search.cells[progress.cofi_tree :]
    if not prefix_tree.fits(room, n, baskets.offsets[n]):
        node.kind = UNLOADED
        return True
    nodes = room[: cofi_tree.build(room, baskets, n, node.count)]
    progress.cofi_nodes = max(progress.cofi_nodes, len(nodes) // prefix_tree.NODE)
    node.top = cofi_tree.participate(nodes, search.cells, start)
    branches = search.cells[start : node.top]
    if search.goal.target != ALL:
        return afopt.take_rows(search, depth, start, node.top)
    if candidates.mine_if_cheap(search, depth, branches):
        return False
    if buckets.fit(search, node) and 1 << node.n_items <= _BUCKETS_PER_CELL * len(branches):
        buckets.build(search, node, branches)
    else:
        sort_rows(search.cells, start, node.top, search.scratch.run)
        fp_tree.build(search, node, branches)  # from which its sub-COFI-trees are built
    return True
