"""The job that gives rows of itemsets or rules their counts in some transactions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fimdist.core.coded import BATCH_CODES
from fimdist.core.jit.arrays import Int64s
from fimdist.engines.counting import counter
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import counts_of
from fimdist.jobs.evaluate.given import GivenRows, GridCell, collect, grid
from fimdist.jobs.evaluate.row_counts import Recounting, Sides
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage

T = TypeVar("T")
KeepRows = Callable[[Storage, str, Iterator[Any]], T]
"""Takes a name and some batches of counted rows, in a task, and returns what it made of them."""

_TASKS_PER_WORKER = 3
_MOST_CODES_PER_PART = 1 << 25


class Counted(NamedTuple):
    spill: Spill  # keyed by batch: each partition's counts, and values if there are any
    transactions: int

    def rows(self, given: GivenRows, number: int, sides: Sides, storage: Storage) -> Any:
        """Batch `number` with its counts. A value is its last extra."""
        blocks = storage.read([self.spill], range(number, number + 1))
        counts, *values = next(blocks)
        totals = [counts.astype(np.int64), *map(np.copy, values)]
        for block in blocks:
            for total, more in zip(totals, block, strict=True):
                total += more
        rows = given.recounting.rows(sides, totals[0], self.transactions)
        return rows._replace(extras=(*rows.extras, *totals[1:]))


def recount(
    parts: Sequence[Any],
    read: Callable[[Any], Iterable[tuple]],
    labels: pa.Array,
    encoded: EncodedTransactions,
    keep: KeepRows[T],
    run: Run,
    stage: str,
) -> list[T]:
    """Give `keep` the rows of the parts with their counts in `encoded`, in their order."""
    run = run.scoped(stage)
    given = collect(parts, read, labels, Recounting(), run)
    counted = count(given, encoded, counts_of(labels, encoded.label_counts, run, "count 6"), run)
    return keep_rows(given, [counted], keep, run)


def count(given: GivenRows, encoded: EncodedTransactions, item_counts: Int64s, run: Run) -> Counted:
    cells = grid(given, encoded, item_counts, run)
    tasks = [Task(f"{number:05}", _count, (cell,)) for number, cell in enumerate(cells)]
    # A mined result ends with the most frequent items, which take longest, so those start first.
    spill = Spill.join(list(run.stage("recount", tasks[::-1]).values())[::-1])
    return Counted(spill, encoded.totals.transactions)


def _count(cell: GridCell) -> Spill:
    (tries, sizes), with_values = cell.tries(), cell.given.recounting.values
    found = [
        counter.count(trie, (block for block, _ in cell.blocks()), cell.chunk_cells, with_values)
        for trie in tries
    ]
    counts, values = map(np.concatenate, zip(*found, strict=True))
    start = 0
    with cell.storage.spill("counts") as writer:
        for number, size in zip(cell.given.spill.keys.tolist(), sizes, strict=True):
            own = [values[start : start + cell.given.rows[number]]] if with_values else []
            writer.add(number, narrow(counts[start : start + size]), *own)
            start += size
    return writer.spill


def keep_rows(given: GivenRows, counted: list[Counted], keep: KeepRows[T], run: Run) -> list[T]:
    """With several counts of the same rows, `keep` gets a tuple of rows for each batch."""

    def part_codes() -> int:
        even = int(given.codes.sum()) // (_TASKS_PER_WORKER * run.workers)
        return min(max(even, BATCH_CODES), _MOST_CODES_PER_PART)

    tasks = []
    for number, batches in enumerate(given.runs(run.remember("parts", part_codes))):
        own = [each._replace(spill=each.spill.select(batches)) for each in counted]
        name = f"{number:05}"
        tasks.append(Task(name, _keep, (given.select(batches), own, keep, run.storage, name)))
    kept = list(run.stage("write", tasks).values())
    run.storage.delete([given.spill, *(each.spill for each in counted)])
    return kept


def _keep(
    given: GivenRows, counted: list[Counted], keep: KeepRows[T], storage: Storage, name: str
) -> T:
    def batches() -> Iterator[Any]:
        for number, sides in zip(given.spill.keys.tolist(), given.batches(storage), strict=True):
            rows = tuple(each.rows(given, number, sides, storage) for each in counted)
            yield rows if len(rows) > 1 else rows[0]

    return keep(storage, name, batches())
