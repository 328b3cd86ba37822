"""Scan 1: count the items of each partition, and keep an encoded copy of it for later scans.

Parsing costs more than reading the copy does, and some sources can be read only once.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import Lists, ListsBuffer, list_at
from fimdist.core.jit.arrays import ConstFloat64s, ConstInt64s, Float64s, Int64s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.engines.search.state import COUNT_BITS
from fimdist.errors import InputError, OptionError
from fimdist.jobs.encode.encoded import EncodedTransactions, Totals
from fimdist.jobs.encode.spellings import merge_spellings, remark_on_spellings
from fimdist.jobs.encode.vocabulary import LabelCounter, as_text
from fimdist.jobs.named_items import remark_on_absent
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, Partition
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import positions
from fimdist.store.summary import FIRST_ITEMS, FIRST_LETTERS, NAMED_FILES

# Larger batches repeat fewer labels, but a resumed run must handle them in the least budget.
_BYTES_PER_ITEM, _MOST_ITEMS = 80, 1 << 21


def encode(
    transactions: Transactions,
    run: Run,
    *,
    include: tuple = (),
    named: tuple = (),
    keys: bool = False,
    values: bool = False,
    groups: bool = False,
    spelled_like: pa.Array | None = None,
    threshold: Callable[[int], int] | None = None,
) -> EncodedTransactions:
    """Read the input, and remark on those of the included and `named` items that it lacks.

    Args:
        include: Copy only the transactions that hold all these items. That is quicker than
            `holding` afterwards, but the copy then serves no other question.
        keys: Keep the keys of order lines.
        values: Keep the values of order lines, those of an item in one order added up.
        groups: Whether the job can use the groups of `group_by`. If not, they are refused.
        spelled_like: Labels whose spelling `normalize` is to keep, as it keeps that of named items.
        threshold: The count that is frequent among so many transactions. With it, frequent items
            that have several spellings get a remark.
    """
    if transactions.group_by and not groups:
        raise OptionError(
            "group_by works with mine, count and mine_rules; here, leave it out, and choose one "
            "group with where=..."
        )
    partitions: Sequence[Partition] = transactions.partitions(run, keys, values)
    if transactions.normalize:
        kept = [as_text(include + named), *([] if spelled_like is None else [spelled_like])]
        partitions = merge_spellings(partitions, kept, batch_items(run.task_bytes), run)
    about, item_names = transactions.prepared(run)
    encoded = encode_partitions(partitions, describe(transactions) | about, run, include)
    encoded = encoded._replace(item_names=item_names)
    transactions.check_unchanged()
    transactions.release(run)

    def remark() -> None:
        counts = encoded.all_label_counts

        def labels() -> Iterator[pa.Array]:
            return (block[0] for block in run.storage.read(counts))

        remark_on_absent(include + named, labels)
        if threshold and not transactions.normalize:
            remark_on_spellings(counts, threshold(encoded.totals.transactions), run.storage)
        if transactions.layout == "table":
            from fimdist.sources.prepare.bins import remark_on_measurements

            remark_on_measurements(labels())

    run.remember("remarks", remark)  # A resumed run may no longer have the labels.
    return encoded


def describe(transactions: Transactions) -> dict[str, Any]:
    """The fields of a `Summary` that describe the input, once a run has opened it."""
    names = transactions.file_names()
    shown = list(dict.fromkeys(names))[:NAMED_FILES]
    return {"layout": transactions.layout, "files": len(names), "file_names": shown}


def holding(encoded: EncodedTransactions, include: tuple, run: Run) -> EncodedTransactions:
    """A new copy, of the transactions that hold all these items."""
    assert not encoded.included, "only a copy of all transactions can be narrowed"
    held = encode_partitions(
        encoded.partitions(run.storage), encoded.about, run, include, "count 1"
    )
    repeated = encoded.totals.repeated
    return held._replace(
        totals=held.totals._replace(repeated=repeated), item_names=encoded.item_names
    )


def encode_partitions(
    partitions: Sequence[Partition],
    about: dict[str, Any],
    run: Run,
    include: tuple = (),
    stage: str = "count",
) -> EncodedTransactions:
    tasks = [
        Task(f"{number:05}", _count_partition, (partition, include, run.storage, run.task_bytes))
        for number, partition in enumerate(partitions)
    ]
    totals, blocks, within, whole = Totals(), [], [], []
    for own_totals, own_blocks, own_within, own_whole, first in run.stage(stage, tasks).values():
        about = about if first is None else {"first_transaction": first} | about
        totals = totals.plus(own_totals)
        blocks.append(own_blocks)
        within.append(own_within)
        whole.append(own_whole)
    if totals.transactions >= 2**COUNT_BITS:
        raise InputError(f"the transactions' weights must add up to less than 2**{COUNT_BITS}")
    if include:
        return EncodedTransactions(totals, blocks, within, about, include, whole)
    return EncodedTransactions(totals, blocks, whole, about)


def batch_items(task_bytes: int) -> int:
    """The size of the batches that a task of scan 1 asks for."""
    return min(task_bytes // _BYTES_PER_ITEM, _MOST_ITEMS)


def _count_partition(
    partition: Partition, include: tuple, storage: Storage, memory: int
) -> tuple[Totals, Spill, Spill, Spill, list | None]:
    """The totals, the copy, the label counts within `include` and in all, and the first row."""
    totals, first, share = Totals(), None, memory // (8 if include else 4)
    with (
        storage.spill("encoded") as copy,
        storage.spill("labels") as within_spill,
        storage.spill("labels") as whole_spill,
    ):
        within, whole = LabelCounter(share, within_spill), LabelCounter(share, whole_spill)
        for number, given in enumerate(partition.batches(batch_items(memory))):
            batch, counts, own = _count_batch(given)
            whole.add(batch.labels, counts)
            if first is None and len(batch.weights):
                first = _first_row(batch)
            if include:
                batch, counts, held = _count_batch(_rows_holding(batch, include))
                within.add(batch.labels, counts)
                own = own._replace(weight=held.weight, rows=held.rows, longest=held.longest)
            copy.add(number, *batch.to_block())
            totals = totals.plus(own)
        within.spill()
        whole.spill()
    return totals, copy.spill, within_spill.spill, whole_spill.spill, first


def _first_row(batch: Batch) -> list[str | int]:
    codes = batch.items.codes[: min(batch.offsets[1], FIRST_ITEMS)]
    labels = batch.labels.take(from_numpy(codes))
    if pa.types.is_temporal(labels.type) and not pa.types.is_interval(labels.type):
        labels = labels.cast(pa.string())  # Python's types would import pandas.
    return [x if type(x) is int else str(x)[:FIRST_LETTERS] for x in labels.to_pylist()]


def _rows_holding(batch: Batch, include: tuple) -> Batch:
    held = np.zeros(len(batch.weights), np.int64)
    for code in positions(as_text(include), batch.labels):
        held[
            np.searchsorted(batch.offsets, np.flatnonzero(batch.items.codes == code), "right") - 1
        ] += 1
    return batch.take(held == len(include))


def _count_batch(batch: Batch) -> tuple[Batch, Int64s, Totals]:
    """The batch without repeats, each label's count, and the totals."""
    rows, size = len(batch.weights), len(batch.items.codes)
    out, tallies = ListsBuffer.allocate(rows, size), np.zeros(2 * len(batch.labels), np.int64)
    longest = _count(batch.items, batch.weights, tallies, out)
    items, values = out.filled(rows), batch.values
    if values is not None and len(items.codes) < size:
        sums, places = np.zeros(len(items.codes)), np.empty(len(batch.labels), np.int64)
        _add_up_values(batch.items, values, items, places, sums)
        values = sums
    weight = int(batch.weights.sum())
    totals = Totals(weight, weight, rows, batch.dropped, size - len(items.codes), longest)
    return batch._replace(items=items, values=values), tallies[0::2].copy(), totals


@kernel
def _count(items: Lists, weights: ConstInt64s, tallies: Int64s, out: ListsBuffer) -> int:
    """Count and copy each row's distinct items, and return the most that a row has.

    An item's count and the last row that had it, counted from 1, share a cache line in `tallies`.
    """
    longest, end = 0, unsigned(0)
    for row, weight in enumerate(weights):
        start = end
        for item in list_at(items, row):
            at = unsigned(item) << unsigned(1)
            if tallies[at + unsigned(1)] > row:
                continue
            tallies[at] += weight
            tallies[at + unsigned(1)] = row + 1
            out.codes[end] = item
            end += unsigned(1)
        longest = max(longest, signed(end - start))
        out.offsets[unsigned(row + 1)] = end
    return longest


@kernel
def _add_up_values(
    items: Lists, values: ConstFloat64s, distinct: Lists, places: Int64s, sums: Float64s
) -> None:
    """Add each value to the place of its item among the distinct items of its row."""
    for row in range(len(items.offsets) - 1):
        for at in range(distinct.offsets[row], distinct.offsets[row + 1]):
            places[distinct.codes[at]] = at
        for at in range(items.offsets[row], items.offsets[row + 1]):
            sums[places[items.codes[at]]] += values[at]
