"""The paper's way to mine a COFI-tree: add each branch's weight to every one of its subsets."""

import numpy as np

from fimdist.core.jit.arrays import ConstUInt32s, signed
from fimdist.core.jit.compiler import step
from fimdist.engines.cofi import prefix_tree
from fimdist.engines.cofi.prefix_tree import END, NODE, ROOT, SUPPORT
from fimdist.engines.database.rows import row_end, row_items, row_length, row_weight
from fimdist.engines.search.node import columns_of, report
from fimdist.engines.search.state import DEEPEST, Search

# A candidate list of this size stays in the first-level cache.
_LONGEST_BRANCH = 8
_MOST_SUBSETS = 1024
_SUBSET_WORK = 10  # cycles


@step
def mine_if_cheap(search: Search, depth: int, rows: ConstUInt32s) -> bool:
    """Report all that is frequent below the node and return True, unless that would cost much."""
    node, out, progress = search.frames[depth], search.out, search.progress[0]
    room, subsets = search.cells[node.top :], _count_subsets(rows)
    if (
        subsets > _MOST_SUBSETS
        or depth + _LONGEST_BRANCH >= DEEPEST
        or not prefix_tree.fits(room[1 << _LONGEST_BRANCH :], subsets, subsets)
        or progress.families + subsets > len(out.counts)
        or out.offsets[progress.families] + subsets * len(search.head) > len(out.items)
    ):
        return False
    progress.work += _SUBSET_WORK * subsets
    candidates = prefix_tree.new_tree(room[1 << _LONGEST_BRANCH :], subsets, subsets)
    _add_subsets(candidates, rows, room)
    _report_frequent(search, depth, candidates.nodes)
    return True


@step
def _count_subsets(rows: ConstUInt32s) -> int:
    subsets = at = 0
    while at < len(rows) and subsets <= _MOST_SUBSETS:
        length = row_length(rows, at)
        subsets += 1 << length if length <= _LONGEST_BRANCH else _MOST_SUBSETS + 1
        at = row_end(rows, at)
    return subsets


@step
def _add_subsets(candidates: prefix_tree.Tree, rows: ConstUInt32s, subsets: np.ndarray) -> None:
    at = 0
    while at < len(rows):
        subsets[0], n = ROOT, 1
        for slot in row_items(rows, at):
            for shorter in range(n):
                longer = prefix_tree.child(candidates, signed(subsets[shorter]), slot)
                candidates.nodes[longer + SUPPORT] += row_weight(rows, at)
                subsets[n + shorter] = longer
            n *= 2
        at = row_end(rows, at)


@step
def _report_frequent(search: Search, depth: int, nodes: np.ndarray) -> None:
    node, path = search.frames[depth], search.scratch.run
    columns = columns_of(search, node)
    for candidate in range(NODE, nodes[END], NODE):
        if nodes[candidate + SUPPORT] >= search.goal.min_count:
            length = prefix_tree.climb(nodes, candidate, path)
            for at in range(length):
                search.head[node.n_head + at] = columns[path[at]].item
            found = search.frames[depth + length]
            found.count = nodes[candidate + SUPPORT]
            found.n_head, found.n_optional = node.n_head + length, node.n_optional
            report(search, depth + length)
