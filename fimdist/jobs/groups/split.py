"""Finding the groups of encoded transactions, and shuffling the transactions by group."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import Lists, take
from fimdist.core.jit.arrays import Float64s, Int64s
from fimdist.core.labels.encoding import common_type, plain
from fimdist.core.labels.keys import number_keys
from fimdist.errors import InputError
from fimdist.jobs.encode.count import batch_items
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import blocks_in, less_unused_labels, sorted_by
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, Partition, with_common_labels
from fimdist.sources.piece import cast_labels

# Each has a catalog of its items in the driver's memory, and a folder in a stored result.
MAX_GROUPS = 100_000

# While a task joins and sorts the transactions of its groups. An item may bring a label too.
_BYTES_PER_ITEM, _BYTES_PER_ROW = 14, 60
# Each batch is cut into a block for each bucket, which should keep some thousands of items.
_MOST_BUCKETS_AT_ONCE = 128

Keys = tuple[pa.Array, ...]
"""An array for each column of `group_by`."""


class GroupSizes(NamedTuple):
    keys: Keys  # distinct
    nbytes: np.ndarray  # the memory that each group takes in a task


def find_groups(partitions: Sequence[Partition], run: Run) -> GroupSizes:
    """The groups by ascending key, null last."""
    tasks = [
        Task(f"{n:05}", _sizes_in, (part, run.task_bytes)) for n, part in enumerate(partitions)
    ]
    found = None
    for own in filter(None, run.stage("split 0", tasks).values()):
        found = _added(found, *own)
    if found is None:
        raise InputError("the input has no transaction, and so no group")
    table = pa.Table.from_arrays(found.keys, names := list(map(str, range(len(found.keys)))))
    order = pc.sort_indices(table, [(name, "ascending") for name in names])
    return take(found, to_numpy(order).astype(np.int64))  # NumPy 2.0 refuses unsigned positions.


def _sizes_in(partition: Partition, memory: int) -> tuple[Keys, Float64s] | None:
    found = None
    for batch in partition.batches(batch_items(memory)):
        per_item = _BYTES_PER_ITEM + batch.labels.nbytes / max(1, len(batch.labels))
        sizes = batch.items.lengths() * per_item + _BYTES_PER_ROW
        found = _added(found, *_distinct(batch.groups, sizes))
    return found and (found.keys, found.nbytes)


def _added(found: GroupSizes | None, keys: Keys, sizes: Float64s) -> GroupSizes:
    if found:
        keys, sizes = _distinct(_stacked(found.keys, keys), np.append(found.nbytes, sizes))
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f"group_by gives more than {MAX_GROUPS:,} groups, which is the limit; "
            "group by a coarser column, or leave some groups out with where=..."
        )
    return GroupSizes(keys, sizes)


def _distinct(keys: Keys, sizes: Float64s) -> GroupSizes:
    numbers, rows = _distinct_rows(keys)
    return GroupSizes(_keys_at(keys, rows), np.bincount(numbers, sizes))


def _distinct_rows(keys: Keys) -> tuple[np.ndarray, Int64s]:
    """For each row the number of its key, counted from 0; and for each key a row that has it."""
    numbers, bound = number_keys(keys)
    rows = np.full(bound, -1)
    rows[numbers] = np.arange(len(numbers))
    return (np.cumsum(rows >= 0) - 1)[numbers], rows[rows >= 0]


def _keys_at(keys: Keys, rows: Int64s) -> Keys:
    """In plain form, with null for NaN."""

    def tidy(column: pa.Array) -> pa.Array:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
        return cast_labels(column, common_type([column.type]))

    return tuple(tidy(plain(column)) for column in take(keys, rows))


def _stacked(upper: Keys, lower: Keys) -> Keys:
    """Parts of the input may have integers of several widths, or nothing but nulls."""

    def stack(*columns: pa.Array) -> pa.Array:
        kind = common_type((c.type for c in columns if c.null_count < len(c)), "group keys")
        return pa.concat_arrays([cast_labels(column, kind) for column in columns])

    return tuple(map(stack, upper, lower))


def split(
    partitions: Sequence[Partition], keys: Keys | None, bounds: Int64s, run: Run, stage: str
) -> list[Spill]:
    """Bucket b has the groups from bounds[b] up to bounds[b + 1], with their numbers as `groups`.

    `keys` is None if the partitions have those numbers already.
    """
    step = -(-(len(bounds) - 1) // _MOST_BUCKETS_AT_ONCE)
    coarse = np.append(bounds[:-1:step], bounds[-1])
    args = (keys, coarse, run.storage, run.task_bytes)
    tasks = [Task(f"{n:05}", _split, (part, *args)) for n, part in enumerate(partitions)]
    spill = Spill.join(list(run.stage(stage, tasks).values()))
    buckets = [spill.select(range(n, n + 1)) for n in range(len(coarse) - 1)]
    if step == 1:
        return buckets
    finer: list[Spill] = []
    for n, bucket in enumerate(buckets):
        own = bounds[n * step : (n + 1) * step + 1]
        finer += split(partitions_of(bucket, run.storage), None, own, run, f"{stage} {n}")
    run.storage.delete([spill])
    return finer


def _split(
    partition: Partition, keys: Keys | None, bounds: Int64s, storage: Storage, memory: int
) -> Spill:
    """Each block is sorted by group, so that a group's rows are later read in long runs."""
    with storage.spill("groups") as writer:
        for batch in partition.batches(batch_items(memory)):
            if keys:
                batch = batch._replace(groups=(from_numpy(_numbers(batch.groups, keys)),))
            offsets, order = sorted_by(to_numpy(batch.groups[0]), bounds[-1])
            batch = batch.take(order)
            for bucket, (start, stop) in enumerate(pairwise(offsets[bounds].tolist())):
                if start < stop:
                    writer.add(bucket, *with_used_labels(batch.view(slice(start, stop))).to_block())
    return writer.spill


def _numbers(groups: Keys, keys: Keys) -> np.ndarray:
    """The position of each row's key among `keys`."""
    own, rows = _distinct_rows(groups)
    both, bound = number_keys(_stacked(keys, _keys_at(groups, rows)))
    position, n = np.empty(bound, np.int32), len(keys[0])
    position[both[:n]] = np.arange(n)
    return position[both[n:]][own]


class ShuffledBatches(NamedTuple):
    """A partition of shuffled blocks. Those are small, so it joins them into batches."""

    storage: Storage
    spill: Spill

    def batches(self, max_items: int) -> Iterator[Batch]:
        for blocks in blocks_in(self.spill, 2 * max_items):  # An item takes about two bytes there.
            yield ShuffledBatches(self.storage, blocks).whole()

    def whole(self) -> Batch:
        return with_common_labels(list(map(Batch.from_block, self.storage.read([self.spill]))))


def partitions_of(
    bucket: Spill, storage: Storage, max_bytes: float = 64 << 20
) -> list[ShuffledBatches]:
    return [ShuffledBatches(storage, blocks) for blocks in blocks_in(bucket, max_bytes)]


def with_used_labels(batch: Batch) -> Batch:
    """Some rows of a batch, without the labels that only its other rows had."""
    codes = from_numpy(batch.items.codes.view(np.int32))
    items = less_unused_labels(pa.DictionaryArray.from_arrays(codes, batch.labels, safe=False))
    lists = Lists(batch.offsets, to_numpy(items.indices).view(np.uint32))
    return batch._replace(items=lists, labels=items.dictionary, dropped=0)
