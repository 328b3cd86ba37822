"""The memory of a search."""

import numpy as np

from fimdist.core.jit.arrays import UInt32s
from fimdist.core.jit.vectors import CELL_LANES, SLACK
from fimdist.engines.database.baskets import Baskets
from fimdist.engines.database.rows import DROPPED
from fimdist.engines.search.state import (
    ALL,
    COLUMN,
    DEEPEST,
    FRAME,
    PLANES,
    PROGRESS,
    Goal,
    Output,
    Scratch,
    Search,
    Store,
)

# Shares of a task's memory. Pages that a search never touches cost nothing.
_ARENA_SHARE, _BASKET_SHARE, _STORE_SHARE, _MERGE_SHARE = 0.6, 0.3, 0.06, 0.04
_ITEMS_PER_BASKET, _BASKET_BYTES_PER_ITEM = 4, 7  # 4 bytes an item, and 12 a basket
_MOST_CELLS = 2**31  # positions are uint32
_OUTPUT_ITEMS = 1 << 19  # 2 MB stays in the cache until it is written
_MERGE_ENTRIES = 1 << 22


class Workspace:
    """The large buffers of a search. Fresh pages cost as much as mining, so tasks reuse them."""

    def __init__(self, memory: int, longest: int) -> None:
        items = min(int(memory * _BASKET_SHARE) // _BASKET_BYTES_PER_ITEM, _MOST_CELLS)
        output = min(_OUTPUT_ITEMS, memory // 64) + 4 * (longest + SLACK)
        self.memory, self.longest = memory, longest
        self.cells = _aligned_cells(min(int(memory * _ARENA_SHARE) // 4, _MOST_CELLS))
        self.baskets = Baskets.allocate(items // _ITEMS_PER_BASKET + 1, items + longest, longest)
        self.recent = np.empty(min(int(memory * _MERGE_SHARE) // 4 + 1, _MERGE_ENTRIES), np.uint32)
        self.output = (
            np.zeros(output // 4 + 1, np.int32),
            np.empty(output, np.uint32),
            np.empty(output // 4, np.uint32),
            np.empty(output // 4, np.int64),
        )

    def new_search(self, goal: Goal, n_items: int, all_items: int) -> Search:
        """An empty search over `n_items` of all the items."""
        slots, path = n_items + SLACK, self.longest + SLACK
        stored = min(int(self.memory * _STORE_SHARE) // 12, _MOST_CELLS) + 2 * path
        stored *= goal.target != ALL
        return Search(
            goal,
            np.zeros(1, PROGRESS),
            np.zeros(DEEPEST, FRAME),
            np.empty(2 * n_items + min(DEEPEST * n_items, self.memory // 1024), COLUMN),
            np.empty(path, np.uint32),
            np.empty(path, np.uint32),
            self.cells,
            self.cells.view(np.int64),
            self.baskets,
            Scratch(
                np.zeros(slots, np.int64),
                np.full(slots, DROPPED),
                np.empty(slots, np.int64),
                np.empty(slots, np.int64),
                np.empty(slots, np.int64),
                np.empty(slots, np.uint32),
                self.recent,
                np.zeros(PLANES, np.int64),
                np.zeros(PLANES, np.int64),
            ),
            Store(
                np.empty(stored, np.int64),
                np.zeros(stored + 1, np.uint32),
                np.zeros(all_items if stored else 0, np.int64),
            ),
            Output(*self.output, np.zeros(DEEPEST * (self.longest + 1), np.int64)),
        )


def _aligned_cells(n: int) -> UInt32s:
    """Cells that start on a cache line, so that no bitmap vector straddles two."""
    spare = np.empty(n + CELL_LANES, np.uint32)
    skip = -spare.ctypes.data // 4 % CELL_LANES
    return spare[skip : skip + n - n % CELL_LANES]
