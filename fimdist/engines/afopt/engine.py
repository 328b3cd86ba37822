"""AFOPT-all, AFOPT-close and AFOPT-max: Algorithms 1 and 2, on an explicit stack."""

import numpy as np

from fimdist.core.jit.arrays import UInt16s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.engines.afopt import row_queues
from fimdist.engines.database.loading import Loader
from fimdist.engines.engine import Engine
from fimdist.engines.representations import choice, row_arrays
from fimdist.engines.search import horizontal
from fimdist.engines.search.depth_first import advance
from fimdist.engines.search.node import open_node
from fimdist.engines.search.state import (
    BRANCH_TOO_LARGE,
    BY_ELIMINATED,
    HORIZONTAL,
    ROW_QUEUES,
    Search,
)
from fimdist.engines.search.workspace import divide


class Afopt(Engine):
    has_row_queues = staticmethod(row_queues.is_sparse)

    @staticmethod
    def queue_room(memory: int, branch_cells: float, all_items: int) -> int:
        cells = row_queues.room(*divide(memory, branch_cells))
        return cells * row_queues.numbers_per_cell(all_items)

    def load(self, loader: Loader) -> None:
        if row_queues.suit(self.search, loader):
            row_queues.load(self.search, loader)
        elif not (_streams_whole_rows(self.search, loader) and loader.load_bitmaps(None)):
            loader.load_adaptively()

    def resume(self, search: Search, work_limit: int) -> int:
        return resume(search, search.cells.view(np.uint16), work_limit)


def _streams_whole_rows(search: Search, loader: Loader) -> bool:
    """Projection has merged whole rows already, so they need not be held to make bitmaps."""
    frame = search.frames[0]
    return frame["is_root"] and frame["check"] == BY_ELIMINATED and loader.chooses_bitmaps()


@kernel
def resume(search: Search, halves: UInt16s, work_limit: int) -> int:
    progress = search.progress[0]
    while True:
        status = advance(search, work_limit)
        if status != HORIZONTAL:
            return status
        parent = search.frames[progress.depth]
        if parent.representation == ROW_QUEUES:
            n = row_queues.gather(search, halves, parent)
        else:
            n = row_arrays.gather(search, parent)
        if n < 0:
            return BRANCH_TOO_LARGE
        progress.depth += _open_branch(search, progress.depth + 1, n)


@inline
def _open_branch(search: Search, depth: int, n: int) -> bool:
    """Count n gathered rows and construct their database; return whether to search below it."""
    node = search.frames[depth]
    if not open_node(search, depth, horizontal.count_branch(search, depth, n)):
        return False
    if not horizontal.needs_rows(search, node):
        return True
    end = horizontal.pack_gathered(search, node, n, node.top, choice.merging_pays(search, node, n))
    return end < 0 or choice.take_rows(search, depth, end)
