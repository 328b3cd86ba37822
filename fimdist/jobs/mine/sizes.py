"""The sizes of shards and of their projections, estimated as if items were independent."""

import math
from typing import Any

import numpy as np

from fimdist.engines.database.rows import HEADER, is_dense
from fimdist.engines.task import Node
from fimdist.jobs.encode.encoded import Totals

_NEARLY_ALL = 0.999  # keeps the logarithm of the remaining share finite


class ShardSizes:
    """In cells of packed rows. A row *touches* the shards of the items that it holds."""

    def __init__(self, root: Node, totals: Totals) -> None:
        shares = np.append(0, root.counts / totals.weight)
        self.rows = totals.rows
        self.cells = root.branch_cells() * (totals.rows / totals.weight)
        self.prefix_length = np.cumsum(shares)  # [i]: how many items before i a row has
        self._cells_before = np.append(0, np.cumsum(self.cells))
        # [i]: minus the logarithm of the share of rows that have no item before i
        self._hazard = np.cumsum(-np.log1p(-shares.clip(max=_NEARLY_ALL)))

    def projection(self, start: Any, stop: Any) -> Any:
        """The prefixes of the rows that touch any of the shards start <= i < stop."""
        touching = -np.expm1(-np.abs(self._hazard[stop] - self._hazard[start]))
        return self.rows * touching * (HEADER + 1 + self.prefix_length[stop])

    def distinct_rows(self, stop: int) -> float:
        """The most that all prefixes before `stop` take, if they are dense enough to be merged."""
        are_merged = is_dense(1, stop, self.prefix_length[stop])
        return 2.0 ** min(stop, 64) * (HEADER + stop) if are_merged else math.inf

    def first_by_sum(self, stop: int, cells: float) -> int:
        """The start of the widest range, of one shard at least, whose shards add up to `cells`."""
        start = np.searchsorted(self._cells_before, self._cells_before[stop] - cells)
        return min(int(start), stop - 1)

    def first_by_rows(self, stop: int, cells: float) -> int:
        """Likewise for the rows that touch the range, each taken once and less its last item."""
        touching = cells / (self.rows * (HEADER + self.prefix_length[stop]))
        hazard = -math.log1p(-touching) if touching < 1 else math.inf
        return min(int(np.searchsorted(self._hazard, self._hazard[stop] - hazard)), stop - 1)
