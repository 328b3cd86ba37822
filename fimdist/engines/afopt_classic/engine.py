"""AFOPT-all, AFOPT-close and AFOPT-max: Algorithms 1 and 2, on an explicit stack."""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.engines.afopt_classic import cfp_tree, found_sets, lmfi, paper_rule, tree
from fimdist.engines.afopt_classic.found_sets import Store
from fimdist.engines.afopt_classic.paper_rule import DATABASE, Databases, Parameters
from fimdist.engines.database.loading import Loader
from fimdist.engines.database.rows import sort_rows
from fimdist.engines.engine import Engine
from fimdist.engines.representations import row_arrays
from fimdist.engines.search import horizontal, vertical
from fimdist.engines.search.depth_first import backtrack
from fimdist.engines.search.node import prune_siblings, push_node, visit_node
from fimdist.engines.search.state import (
    AFOPT_TREE,
    BRANCH_TOO_LARGE,
    BY_ELIMINATED,
    BY_STORE,
    CLOSED,
    DEEPEST,
    NO_LIMIT,
    NODE_TOO_LARGE,
    RUNNING,
    Search,
)


class _State(NamedTuple):
    parameters: Parameters
    databases: Databases  # one for each frame
    store: Store


class ClassicAfopt(Engine):
    uses_bitmaps = False
    parameters = Parameters()

    def __init__(self, search: Search, memory: int, all_items: int) -> None:
        super().__init__(search, memory, all_items)
        store = Store.allocate(memory, len(search.head), all_items)
        self._state = _State(self.parameters, np.zeros(DEEPEST, DATABASE), store)

    def load(self, loader: Loader) -> None:
        if (end := loader.load_rows()) >= 0:
            _take_first_rows(self.search, self._state, 0, end)

    def resume(self, search: Search, work_limit: int) -> int:
        return resume(search, self._state, work_limit)


@kernel
def _take_first_rows(search: Search, state: _State, depth: int, end: int) -> None:
    _take_rows(search, state, depth, end)


@kernel
def resume(search: Search, state: _State, work_limit: int) -> int:
    progress = search.progress[0]
    while True:
        status, progress.depth = backtrack(search, progress.depth, work_limit)
        if status == RUNNING:
            status = _open_branch(search, state)
        if status != RUNNING:
            return status


@inline
def _open_branch(search: Search, state: _State) -> int:
    """Lines 8 to 13 of Algorithm 2, for the next branch of the deepest frame."""
    progress, store = search.progress[0], state.store
    parent, depth = search.frames[progress.depth], progress.depth + 1
    if parent.check == BY_STORE and not found_sets.has_room(search, store, depth - 1):
        return NODE_TOO_LARGE
    paper_rule.represent(search, parent, state.databases[depth - 1])
    parent.next -= 1
    is_vertical, n = vertical.is_vertical(parent), 0
    if is_vertical:
        n_found = vertical.count_branch(search, depth)
    else:
        is_tree = parent.representation == AFOPT_TREE
        n = tree.gather(search, parent) if is_tree else row_arrays.gather(search, parent)
        if n < 0:
            return BRANCH_TOO_LARGE
        n_found = horizontal.count_branch(search, depth, n)
    is_stored = parent.check == BY_STORE
    if not push_node(search, depth, n_found) or (is_stored and _is_subsumed(search, store, depth)):
        return RUNNING
    if visit_node(search, depth) and (
        _share_buckets(search, state, depth) if is_vertical else _construct(search, state, depth, n)
    ):
        progress.depth = depth
    elif is_stored and search.goal.target != CLOSED and search.frames[depth].n_tail == 0:
        lmfi.add(search, store, depth)
    return RUNNING


@inline
def _is_subsumed(search: Search, store: Store, depth: int) -> bool:
    """Whether a set found earlier makes the whole node needless."""
    if search.goal.target == CLOSED:
        return not cfp_tree.insert_if_closed(search, store, depth)
    if lmfi.has_superset(search, store, depth):
        prune_siblings(search, depth)
        return True
    return False


@inline
def _share_buckets(search: Search, state: _State, depth: int) -> bool:
    state.databases[depth] = state.databases[depth - 1]
    _begin_store(search, state.store, depth)
    return vertical.descend(search, depth)


@inline
def _construct(search: Search, state: _State, depth: int, n: int) -> bool:
    """Make the node's database of n gathered rows; return whether to search below it."""
    node = search.frames[depth]
    if not horizontal.needs_rows(search, node):
        return True
    end = horizontal.pack_gathered(search, node, n, node.top, False)
    if end < 0:
        return True
    if horizontal.look_ahead(search, depth, end):
        return False
    sort_rows(search.cells, node.top, end, search.scratch.run)
    _take_rows(search, state, depth, end)
    return True


@step
def _take_rows(search: Search, state: _State, depth: int, end: int) -> None:
    """Give the frame the sorted rows in cells[frame.top:end]."""
    frame, database = search.frames[depth], state.databases[depth]
    _begin_store(search, state.store, depth)
    database.start, database.end = frame.top, end
    paper_rule.divide(search, frame, database, state.parameters)
    paper_rule.represent(search, frame, database)


@inline
def _begin_store(search: Search, store: Store, depth: int) -> None:
    """The store takes over only where it will see all earlier branches, with no limit on length."""
    frame, goal = search.frames[depth], search.goal
    sees_all = frame.next == frame.n_items and goal.min_length == 1 and goal.max_length == NO_LIMIT
    if frame.check == BY_ELIMINATED and sees_all:
        found_sets.start(search, store, depth)
