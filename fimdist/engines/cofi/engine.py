"""The COFI algorithm: build an FP-tree, then prune, build and mine one COFI-tree at a time."""

from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.cofi import candidates, cofi_tree, fp_tree, prefix_tree
from fimdist.engines.cofi.prefix_tree import NODE, Nodes
from fimdist.engines.database.flat_rows import all_items
from fimdist.engines.database.loading import Loader
from fimdist.engines.database.rows import HEADER
from fimdist.engines.engine import Engine
from fimdist.engines.representations import choice, row_arrays
from fimdist.engines.search import horizontal
from fimdist.engines.search.depth_first import advance
from fimdist.engines.search.node import open_node
from fimdist.engines.search.state import (
    BRANCH_TOO_LARGE,
    BY_ELIMINATED,
    FP_TREE,
    HORIZONTAL,
    NO_CHECK,
    Search,
)


class Cofi(Engine):
    def load(self, loader: Loader) -> None:
        frame = self.search.frames[0]
        # An FP-tree's paths lack the eliminated items, and its counters have 32 bits.
        if frame["check"] == BY_ELIMINATED or frame["count"] >= 2**32:
            loader.load_adaptively()
        elif (end := loader.load_rows()) >= 0:
            _build_fp_tree(self.search, self.search.cells.view(NODE), end)

    def resume(self, search: Search, work_limit: int) -> int:
        return resume(search, search.cells.view(NODE), work_limit)


@kernel
def _build_fp_tree(search: Search, arena: Nodes, end: int) -> None:
    fp_tree.build(search, arena, search.frames[0], end)


@kernel
def resume(search: Search, arena: Nodes, work_limit: int) -> int:
    progress = search.progress[0]
    while True:
        status = advance(search, work_limit)
        if status != HORIZONTAL:
            return status
        parent, depth = search.frames[progress.depth], progress.depth + 1
        is_fp_tree = parent.representation == FP_TREE
        n = fp_tree.gather(search, parent) if is_fp_tree else row_arrays.gather(search, parent)
        if n < 0:
            return BRANCH_TOO_LARGE
        if open_node(search, depth, horizontal.count_branch(search, depth, n)):
            progress.depth += _construct(search, arena, depth, n)


@inline
def _construct(search: Search, arena: Nodes, depth: int, n: int) -> bool:
    """Make the node's database of n gathered paths; return whether to search below it."""
    node, has_tree = search.frames[depth], search.frames[depth - 1].representation == FP_TREE
    if not horizontal.needs_rows(search, node):
        return True
    # A tree's paths are packed further on, to leave room for the branches that they turn into.
    start = node.top + has_tree * (len(all_items(search.gathered, n)) + HEADER * n + SLACK)
    merge = not has_tree and choice.merging_pays(search, node, n)
    end = horizontal.pack_gathered(search, node, n, start, merge)
    if has_tree and end >= 0:
        end = _weigh_branches(search, arena, depth, n, start, end)
    if end < 0:
        return True
    if has_tree and node.check == NO_CHECK and candidates.mine_if_cheap(search, depth, end):
        return False
    return choice.take_rows(search, depth, end)


@inline
def _weigh_branches(search: Search, arena: Nodes, depth: int, n: int, start: int, end: int) -> int:
    """Build the COFI-tree of the n paths or fewer in cells[start:end], and then discard it.

    Its weighted branches are left from node.top on. Returns their end, or -1 if there is no room.
    """
    node = search.frames[depth]
    if not prefix_tree.fits(search, end, n):
        return -1
    tree = prefix_tree.new_tree(search, arena, end, n, True)
    prefix_tree.make_root(tree, start, end, node.count)
    n_nodes = cofi_tree.build(tree)
    if n_nodes < 0:
        return -1
    cofi_tree.participate(tree, n_nodes)
    return cofi_tree.copy_branches(search.cells, start, end, node.top)
