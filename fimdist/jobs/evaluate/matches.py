"""`matches`: which transactions hold which of a result's rows."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import BATCH_CODES, Lists, n_rows
from fimdist.engines.counting import counter
from fimdist.errors import RunError
from fimdist.jobs.encode.count import encode
from fimdist.jobs.evaluate.given import GridCell, collect_result, grid, prepare_counter
from fimdist.jobs.evaluate.known_items import count_known_items
from fimdist.jobs.evaluate.naming import TransactionNames
from fimdist.jobs.evaluate.row_counts import Recounting
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.transactions import Transactions
from fimdist.store.contents import Contents
from fimdist.store.parts import PartReader

# A run of matches takes this share of a task's memory, at worst in five cells of 4 bytes each.
_PAIRS_PER_BYTE = 0.15 / 20


class _MatchBatch(NamedTuple):
    """For each of some adjacent transactions, those of some adjacent rows that it holds."""

    first_transaction: int
    first_row: int
    rows: Lists  # ascending, counted from `first_row`, and of any width
    keys: tuple[pa.Array, ...]  # by transaction, if they have keys


class Matches(NamedTuple):
    """In the order of the transactions; a result too large for one trie starts over for each."""

    storage: Storage
    spills: list[tuple[int, Spill]]  # each with the number of its partition's first transaction
    n_transactions: int  # whatever their weights
    naming: TransactionNames

    def batches(self) -> Iterator[pa.RecordBatch]:
        """At least one."""
        nothing = _MatchBatch(0, 0, Lists.allocate(np.zeros(0, np.int32)), self.naming.no_keys)
        runs = self._runs()
        for first, first_row, rows, keys in chain([next(runs, nothing)], runs):
            places = np.arange(n_rows((rows,)))
            holders = self.naming.column(first + places, keys, np.repeat(places, rows.lengths()))
            numbers = np.add(rows.codes, first_row, dtype=np.int64)
            yield pa.RecordBatch.from_arrays([holders, from_numpy(numbers)], ["transaction", "row"])

    def matrix(self, sparse: Any, n_columns: int) -> Any:
        """`sparse` is SciPy's module. Each trie gives a strip of columns."""
        strips: dict[int, list[_MatchBatch]] = {0: []}
        for run in self._runs():
            strips.setdefault(run.first_row, []).append(run)
        matrices = []
        for start, stop in pairwise([*sorted(strips), n_columns]):
            runs, ends = strips.pop(start), np.zeros(self.n_transactions + 1, np.int64)
            for first, _, rows, _ in runs:
                ends[first + 1 : first + len(rows.offsets)] = rows.lengths()
            held = np.concatenate([np.zeros(0, np.uint32), *(run.rows.codes for run in runs)])
            parts = np.ones(len(held), bool), held.view(np.int32), ends.cumsum()
            matrices.append(sparse.csr_matrix(parts, (self.n_transactions, stop - start)))
        return matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, "csr")

    def _runs(self) -> Iterator[_MatchBatch]:
        for first, spill in self.spills:
            for starts, offsets, rows, *keys in self.storage.read([spill]):
                lists, (transaction, row) = Lists(offsets, rows), starts.tolist()
                yield _MatchBatch(first + transaction, row, lists, tuple(keys))


def find_matches(
    result: Contents, reader: PartReader, transactions: Transactions, max_pairs: float, run: Run
) -> Matches:
    """More than `max_pairs` are an error."""
    prepare_counter(run)
    labels = result.catalog.labels
    encoded = encode(transactions, run, keys=True, spelled_like=labels)
    item_counts = count_known_items(labels, encoded, run)
    given = collect_result(result, reader, Recounting(whole_rows=True), run)
    cells, pairs = grid(given, encoded, item_counts, run), 0

    def check(_: str, found: tuple[Spill, int, int]) -> list[Task]:
        nonlocal pairs
        _check_size(pairs := pairs + found[2], max_pairs)
        return []

    tasks = [Task(f"{number:05}", _match, (cell, max_pairs)) for number, cell in enumerate(cells)]
    spills, first = [], 0
    for cell, (spill, read, _) in zip(
        cells, run.stage("match", tasks, check).values(), strict=True
    ):
        first *= cell.number > 0
        spills.append((first, spill))
        first += read
    naming = TransactionNames.of(transactions, encoded, run.storage)
    encoded.delete(run.storage)
    run.storage.delete([given.spill])
    return Matches(run.storage, spills, encoded.totals.rows, naming)


def _match(cell: GridCell, max_pairs: float) -> tuple[Spill, int, int]:
    """The runs that have a match, and how many transactions and matches there are."""
    run_pairs = int(np.clip(cell.memory * _PAIRS_PER_BYTE, BATCH_CODES, 4 * BATCH_CODES))
    first_row, pairs = int(cell.given.rows[: cell.given.spill.keys[0]].sum()), 0
    with cell.storage.spill("matches") as writer:
        for trie in cell.tries()[0]:
            read = 0
            for block, keys in cell.blocks():
                start = 0
                for rows in counter.matches(trie, block, run_pairs):
                    stop = start + n_rows((rows,))
                    _check_size(pairs := pairs + len(rows.codes), max_pairs)
                    if len(rows.codes):
                        own_keys = (key[start:stop] for key in keys)
                        firsts = np.array([read + start, first_row])
                        writer.add(0, firsts, rows.offsets, narrow(rows.codes), *own_keys)
                    start = stop
                read += start
            first_row += len(trie.node_of)
    return writer.spill, read, pairs


def _check_size(pairs: int, max_pairs: float) -> None:
    if pairs > max_pairs:
        raise RunError(
            f"there are over {max_pairs:,.0f} matches, which is all that the free memory holds; "
            "filter() the result first, or use match_batches()"
        )
