"""The rows that a page holds, chosen in one pass over a result of any size.

A row's rank is its best place, by score, among the rows that have one of its items on the same
side. Taking rows by rank gives each item its best rows, and a rare item all of them. The leaders
of each main column rank first, so that sorting the page shows the result's true top.
"""

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.runtime.memory.allocators import release_freed_memory

# A browser filters this many within a tenth of a second, and they compress to a few megabytes.
MOST_ROWS = 250_000
MOST_CODES = 2_000_000
LEADERS = 1000
_SLACK = 1.4  # More would mean fewer cuts, but a peak that a budget of 512 MB has no room for.


def lists_of(rows: pa.RecordBatch) -> list[tuple[np.ndarray, np.ndarray]]:
    """The lengths and the codes of each list column. No list is empty."""
    lists = (column for column in rows.columns if pa.types.is_list(column.type))
    return [(np.diff(to_numpy(column.offsets)), to_numpy(column.flatten())) for column in lists]


class BestRows:
    """Takes batches with a column `score`, and lists of codes below `n_codes`."""

    def __init__(self, schema: pa.Schema, n_codes: int, main_columns: list[str]) -> None:
        self.depth: int | None = None
        """Each item has at least its best so many rows on each side. None if all rows are held."""
        self.rows_with = np.zeros(n_codes, np.int64)  # by code, held or not
        self._batches: list[pa.RecordBatch] = []
        self._rows = self._codes = 0
        # A row that beats none of these scores and values can no longer be among the best.
        self._least_scores = np.full((sum(map(pa.types.is_list, schema.types)), n_codes), -np.inf)
        self._least_values = dict.fromkeys(main_columns, -np.inf)

    def add(self, rows: pa.RecordBatch) -> None:
        for _, codes in lists_of(rows):
            self.rows_with += np.bincount(codes, minlength=len(self.rows_with))
        if self.depth is not None and len(rows):
            rows = rows.filter(from_numpy(self._may_be_best(rows)))
        self._hold(rows)
        if self._rows > _SLACK * MOST_ROWS or self._codes > _SLACK * MOST_CODES:
            self.take()

    def take(self, most_rows: int | None = None) -> pa.RecordBatch:
        """The best rows so far, by falling score. The others are forgotten."""
        most_rows = most_rows or MOST_ROWS
        too_many = self._rows > most_rows or self._codes > MOST_CODES
        rows = pa.concat_batches(self._batches)
        self._batches, self._rows, self._codes = [], 0, 0
        rows = rows.take(from_numpy(np.argsort(-to_numpy(rows["score"]), kind="stable")))
        if too_many:
            release_freed_memory()
            rows = rows.take(from_numpy(self._cut(rows, most_rows)))
        self._hold(rows)
        return rows

    def _hold(self, rows: pa.RecordBatch) -> None:
        if len(rows) or not self._batches:
            self._batches.append(rows)
            self._rows += len(rows)
            self._codes += sum(len(codes) for _, codes in lists_of(rows))

    def _may_be_best(self, rows: pa.RecordBatch) -> np.ndarray:
        wanted, scores = np.zeros(len(rows), bool), to_numpy(rows["score"])
        for (lengths, codes), least in zip(lists_of(rows), self._least_scores, strict=True):
            wanted |= scores > np.minimum.reduceat(least.take(codes), np.cumsum(lengths) - lengths)
        for name, value in self._least_values.items():
            wanted |= to_numpy(rows[name]) > value
        return wanted

    def _cut(self, rows: pa.RecordBatch, most_rows: int) -> np.ndarray:
        """Of rows that come by falling score, the positions of those that fit."""
        sides = lists_of(rows)
        places = [_places(codes) for _, codes in sides]
        ranks = np.full(len(rows), len(rows))
        for (lengths, _), place in zip(sides, places, strict=True):
            ranks = np.minimum(ranks, np.minimum.reduceat(place, np.cumsum(lengths) - lengths))
        for name in self._least_values:
            values = np.fmax(to_numpy(rows[name]), -np.inf)  # NaN comes last.
            leaders = np.argpartition(-values, min(LEADERS, len(rows) - 1))[:LEADERS]
            ranks[leaders], self._least_values[name] = -1, values[leaders].min()
        by_rank = np.argsort(ranks, kind="stable")
        sizes = np.cumsum(np.sum([lengths for lengths, _ in sides], axis=0)[by_rank])
        fitting = min(most_rows, int(np.count_nonzero(sizes <= MOST_CODES)))
        depth = max(0, int(ranks[by_rank[fitting]]))
        self.depth = depth if self.depth is None else min(depth, self.depth)
        for (lengths, codes), place, least in zip(sides, places, self._least_scores, strict=True):
            last = np.flatnonzero(place == self.depth)
            their_rows = np.searchsorted(np.cumsum(lengths), last, side="right")
            least[codes[last]] = to_numpy(rows["score"])[their_rows]
        return np.sort(by_rank[:fitting])


def _places(codes: np.ndarray) -> np.ndarray:
    """For each code, how often it came before."""
    # NumPy sorts 16-bit keys by radix, several times as fast.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    sizes = np.bincount(codes)
    firsts = (np.cumsum(sizes) - sizes).astype(np.int32)
    places = np.empty(len(codes), np.int32)
    places[order] = np.arange(len(codes), dtype=np.int32) - np.repeat(firsts, sizes)
    return places
