"""The rows that a page holds, chosen in one pass over a result of any size.

A row's rank is its best place, by score, among the rows that have one of its items on the same
side. Taking rows by rank gives each item its best rows, and a rare item all of them. The leaders
of each main column rank first, so that sorting the page shows the result's true top.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy

# A browser filters this many within a tenth of a second, and they compress to a few megabytes.
MOST_ROWS = 250_000
MOST_CELLS = 2_500_000
LEADERS = 1000


class Cells(NamedTuple):
    """One entry for each item of each row."""

    rows: np.ndarray
    codes: np.ndarray
    sides: np.ndarray  # which of the row's lists holds it

    @classmethod
    def of(cls, table: pa.Table) -> "Cells":
        lists = [column.combine_chunks() for column in table if pa.types.is_list(column.type)]
        codes = [to_numpy(column.flatten()) for column in lists]
        return cls(
            np.concatenate([to_numpy(pc.list_parent_indices(column)) for column in lists]),
            np.concatenate(codes),
            np.repeat(np.arange(len(lists), dtype=np.uint8), list(map(len, codes))),
        )


def numbers(table: pa.Table, name: str) -> np.ndarray:
    return to_numpy(table[name].combine_chunks())


class BestRows:
    """Takes tables with a column `score`, and lists of codes below `n_codes`."""

    def __init__(self, schema: pa.Schema, n_codes: int, main_columns: list[str]) -> None:
        self.depth: int | None = None
        """Each item has at least its best so many rows on each side. None if all rows are held."""
        self.rows_with = np.zeros(n_codes, np.int64)  # by code, held or not
        self._tables = [pa.Table.from_batches([], schema)]
        self._rows = self._cells = 0
        # A row that beats none of these scores and values can no longer be among the best.
        self._least_scores = np.full((n_codes, sum(map(pa.types.is_list, schema.types))), -np.inf)
        self._least_values = dict.fromkeys(main_columns, -np.inf)

    def add(self, table: pa.Table) -> None:
        cells = Cells.of(table)
        self.rows_with += np.bincount(cells.codes, minlength=len(self.rows_with))
        wanted = np.full(len(table), self.depth is None)
        if self.depth is not None:
            better = numbers(table, "score")[cells.rows] > self._least_scores[cells[1:]]
            wanted[cells.rows[better]] = True
            for name, least in self._least_values.items():
                wanted |= numbers(table, name) > least
            table = table.filter(from_numpy(wanted))
        self._tables.append(table)
        self._rows += len(table)
        self._cells += np.count_nonzero(wanted[cells.rows])
        if self._rows > 1.5 * MOST_ROWS or self._cells > 1.5 * MOST_CELLS:
            self.table()

    def table(self, most_rows: int | None = None) -> pa.Table:
        """The best rows so far, by falling score. The others are forgotten."""
        most_rows = most_rows or MOST_ROWS
        table = pa.concat_tables(self._tables)
        table = table.take(from_numpy(np.argsort(-numbers(table, "score"), kind="stable")))
        if self._rows > most_rows or self._cells > MOST_CELLS:
            table = self._cut(table, most_rows)
        self._tables = [table]
        return table

    def _cut(self, table: pa.Table, most_rows: int) -> pa.Table:
        cells = Cells.of(table)
        lengths = np.bincount(cells.rows)
        keys, rows, places = _places(cells, self._least_scores.shape[1])
        ranks = np.full(len(table), len(table), places.dtype)
        np.minimum.at(ranks, rows, places)
        for name in self._least_values:
            values = np.nan_to_num(numbers(table, name), nan=-np.inf)
            leaders = np.argpartition(-values, min(LEADERS, len(table) - 1))[:LEADERS]
            ranks[leaders], self._least_values[name] = -1, values[leaders].min()
        by_rank = np.argsort(ranks, kind="stable")
        fitting = min(most_rows, np.count_nonzero(np.cumsum(lengths[by_rank]) <= MOST_CELLS))
        depth = max(0, int(ranks[by_rank[fitting]]))
        self.depth = depth if self.depth is None else min(depth, self.depth)
        last = places == self.depth
        self._least_scores.flat[keys[last]] = numbers(table, "score")[rows[last]]
        kept = np.sort(by_rank[:fitting])
        self._rows, self._cells = len(kept), lengths[kept].sum()
        return table.take(from_numpy(kept))


def _places(cells: Cells, n_sides: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: its item and side as one key, its row, and how many earlier rows have it."""
    pairs = (cells.codes.astype(np.int64) * n_sides + cells.sides) << 32 | cells.rows
    pairs.sort()
    keys, rows = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
    sizes = np.bincount(keys).astype(np.int32)
    firsts = np.cumsum(sizes, dtype=np.int32) - sizes
    return keys, rows, np.arange(len(keys), dtype=np.int32) - firsts[keys]
