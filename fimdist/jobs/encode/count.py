"""Scan 1: count the items of each partition, and keep an encoded copy of it for scan 2.

Parsing costs more than reading the copy does, and some sources can be read only once.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.engines.search.state import COUNT_BITS
from fimdist.errors import InputError
from fimdist.jobs.encode.vocabulary import LabelCounter, as_text
from fimdist.jobs.warmup import compile_engine_apart
from fimdist.options import Query
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import Block, narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, Partition
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import positions

# Larger batches repeat fewer labels, but a resumed run must handle them in the least budget.
_BYTES_PER_ITEM, _MOST_ITEMS = 80, 1 << 21


@recorded
class Totals(NamedTuple):
    """`rows` are the transactions that hold every included item, and `weight` is theirs."""

    transactions: int = 0
    weight: int = 0
    rows: int = 0
    dropped: int = 0
    repeated: int = 0
    longest: int = 0

    def plus(self, other: "Totals") -> "Totals":
        sums = (mine + theirs for mine, theirs in zip(self, other, strict=True))
        return Totals(*sums)._replace(longest=max(self.longest, other.longest))


class Scan(NamedTuple):
    totals: Totals
    encoded: list[Spill]  # blocks of offsets, weights, items and the labels that those index
    label_counts: list[Spill]


def count_items(transactions: Transactions, query: Query, run: Run) -> Scan:
    if run.local and run.task_bytes < AMPLE_TASK_BYTES:
        compile_engine_apart(query.algorithm)  # now, before the data takes its share
    tasks = [
        Task(f"{number:05}", _count_partition, (partition, query, run.storage, run.task_bytes))
        for number, partition in enumerate(transactions.partitions(run))
    ]
    scan = Scan(Totals(), [], [])
    for totals, encoded, label_counts in run.stage("count", tasks).values():
        scan.encoded.append(encoded)
        scan.label_counts.append(label_counts)
        scan = scan._replace(totals=scan.totals.plus(totals))
    transactions.check_unchanged()
    transactions.release(run)
    if scan.totals.transactions >= 2**COUNT_BITS:
        raise InputError(f"the transactions' weights must add up to less than 2**{COUNT_BITS}")
    return scan


def _count_partition(
    partition: Partition, query: Query, storage: Storage, memory: int
) -> tuple[Totals, Spill, Spill]:
    totals = Totals()
    with storage.spill("encoded") as encoded, storage.spill("labels") as labels:
        counter = LabelCounter(memory // 4)
        batches = partition.batches(min(memory // _BYTES_PER_ITEM, _MOST_ITEMS))
        for number, batch in enumerate(batches):
            baskets, counts, batch_totals = _encode(batch, query)
            encoded.add(number, *baskets, batch.labels)
            counter.add(batch.labels, counts)
            if counter.is_full():
                counter.spill_to(labels)
            totals = totals.plus(batch_totals)
        counter.spill_to(labels)
    return totals, encoded.spill, labels.spill


class _Encoded(NamedTuple):
    offsets: UInt32s
    weights: UInt32s
    items: UInt32s


def _encode(batch: Batch, query: Query) -> tuple[Block, Int64s, Totals]:
    """The batch without repeats, and each label's count: -1 if it is not there at all."""
    weights = batch.weights
    for included in _positions(batch.labels, query.include):
        holders = np.searchsorted(batch.offsets, np.flatnonzero(batch.items == included), "right")
        weights = np.where(np.bincount(holders - 1, minlength=len(weights)), weights, 0)
    n = len(weights)
    out = _Encoded(*(np.empty(size, np.uint32) for size in (n + 1, n, len(batch.items))))
    tallies = np.zeros(2 * len(batch.labels), np.int64)
    rows, repeated, longest = _count(batch.offsets, batch.items, weights, tallies, out)
    counts, seen = tallies[0::2].copy(), tallies[1::2] > 0
    named = _positions(batch.labels, query.include + query.exclude)
    counts[named[named >= 0]] = 0
    counts[~seen] = -1
    kept = (
        out.offsets[: rows + 1].copy(),
        narrow(out.weights[:rows]),
        narrow(out.items[: out.offsets[rows]]),
    )
    totals = int(batch.weights.sum()), int(weights.sum()), rows, batch.dropped, repeated, longest
    return kept, counts, Totals(*totals)


def _positions(labels: pa.Array, named: tuple) -> Int64s:
    """Where the labels that a user named are, or -1."""
    return positions(as_text(named), labels) if named else np.zeros(0, np.int64)


@kernel
def _count(
    offsets: ConstInt64s, items: ConstUInt32s, weights: ConstInt64s, tallies: Int64s, out: _Encoded
) -> tuple[int, int, int]:
    """Count and copy each row's distinct items. Returns the rows kept, repeats and longest row.

    An item's count and the last row that had it, counted from 1, share a cache line in `tallies`.
    """
    rows = repeated = longest = out.offsets[0] = 0
    end = unsigned(0)
    for row, weight in enumerate(weights):
        start = end
        for item in items[offsets[row] : offsets[row + 1]]:
            at = unsigned(item) << unsigned(1)
            if tallies[at + unsigned(1)] > row:
                repeated += 1
                continue
            tallies[at] += weight
            tallies[at + unsigned(1)] = row + 1
            out.items[end] = item
            end += unsigned(1)
        if weight:
            longest = max(longest, signed(end - start))
            out.weights[rows], out.offsets[rows + 1] = weight, end
            rows += 1
        else:
            end = start
    return rows, repeated, longest
