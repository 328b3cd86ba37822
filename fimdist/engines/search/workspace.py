"""The memory of a search."""

import numpy as np

from fimdist.core.coded import ListsBuffer
from fimdist.core.jit.arrays import UInt32s
from fimdist.core.jit.vectors import CELL_LANES, SLACK
from fimdist.engines.database.flat_rows import FlatRows
from fimdist.engines.database.rows import DROPPED
from fimdist.engines.search.state import (
    ADAPTIVE,
    COLUMN,
    DEEPEST,
    FRAME,
    PLANES,
    PROGRESS,
    Goal,
    Output,
    Scratch,
    Search,
)

# Shares of a task's memory. Pages that a search never touches cost nothing.
_POOL_SHARE, _RECENT_SHARE = 0.9, 0.04  # the pool holds the arena and the gathered rows
_GATHERED_SHARES = 0.06, 0.3  # the least and the most
ENGINE_SHARE = 0.06  # for what an engine keeps beside the search
_ITEMS_PER_ROW, _GATHERED_CELLS_PER_ROW = 4, 7  # its items, and three numbers of its own
_MARGIN = 3  # over a branch's expected size, which takes no account of long rows
MOST_CELLS = 2**31 - 2**25  # positions are int32, and a row or a vector may reach past the last
_OUTPUT_ITEMS = 1 << 19  # 2 MB stays in the cache until it is written
_MOST_RECENT = 1 << 22


def divide(memory: int, branch_cells: float) -> tuple[int, int]:
    """The arena's cells and the number of gathered rows, for branches of about this size."""
    cells, (least, most) = memory // 4, _GATHERED_SHARES
    gathered = int(min(max(_MARGIN * branch_cells, least * cells), most * cells, MOST_CELLS))
    arena = min(int(cells * _POOL_SHARE) - gathered, MOST_CELLS)
    return arena - arena % CELL_LANES, gathered // _GATHERED_CELLS_PER_ROW + 1


class Workspace:
    """The large buffers of a search. Fresh pages cost as much as mining, so tasks reuse them."""

    def __init__(self, memory: int, longest: int) -> None:
        output = min(_OUTPUT_ITEMS, memory // 64) + 4 * (longest + SLACK)
        self.memory, self.longest = memory, longest
        pool = min(int(memory // 4 * _POOL_SHARE), 2 * MOST_CELLS)
        self._pool = _aligned_cells(pool + longest + 3 * SLACK)
        self._row_scratch = FlatRows.allocate_scratch(memory // 4, longest)
        self.recent = np.empty(min(int(memory * _RECENT_SHARE) // 4 + 1, _MOST_RECENT), np.uint32)
        self._columns = np.empty(0, COLUMN)
        self.output = (
            ListsBuffer.allocate(output // 4, output),
            np.empty(output // 4, np.uint32),
            np.empty(output // 4, np.int64),
        )

    def new_search(self, goal: Goal, n_items: int, branch_cells: float = np.inf) -> Search:
        """An empty search over `n_items` items, whose largest branch is about `branch_cells`."""
        arena, rows = divide(self.memory, branch_cells)
        cells, rest = self._pool[:arena], self._pool[arena:]
        weights, chosen, offsets, items = np.split(rest, [rows, 2 * rows, 3 * rows + 1])
        items = items[: rows * _ITEMS_PER_ROW + self.longest + SLACK]
        offsets[0] = 0
        gathered = FlatRows(
            ListsBuffer(offsets.view(np.int32), items), weights, chosen, self._row_scratch
        )
        slots, path = n_items + SLACK, self.longest + SLACK
        columns = 2 * n_items + min(DEEPEST * n_items, self.memory // 1024)
        if columns > len(self._columns):
            self._columns = np.empty(columns, COLUMN)
        return Search(
            goal,
            forced=ADAPTIVE,
            progress=np.zeros(1, PROGRESS),
            frames=np.zeros(DEEPEST, FRAME),
            columns=self._columns[:columns],
            head=np.empty(path, np.uint32),
            optional=np.empty(path, np.uint32),
            cells=cells,
            words=cells.view(np.int64),
            gathered=gathered,
            scratch=Scratch(
                counts=np.zeros(slots, np.int64),
                codes=np.full(slots, DROPPED),
                found=np.empty(slots, np.int64),
                keys=np.empty(slots, np.int64),
                sorted_keys=np.empty(slots, np.int64),
                run=np.empty(slots, np.uint32),
                recent=self.recent,
                plane_sizes=np.zeros(PLANES, np.int64),
                plane_ends=np.zeros(PLANES, np.int64),
            ),
            out=Output(*self.output, np.zeros(DEEPEST * (self.longest + 1), np.int64)),
        )


def _aligned_cells(n: int) -> UInt32s:
    """Cells that start on a cache line, so that no bitmap vector straddles two."""
    spare = np.empty(n + CELL_LANES, np.uint32)
    skip = -spare.ctypes.data // 4 % CELL_LANES
    return spare[skip : skip + n - n % CELL_LANES]
