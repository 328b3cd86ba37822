"""From the partitions' label counts to F1, the frequent items in rank order.

There may be more labels than fit in memory, so they are added up in buckets, by hash.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings, starts_with, to_numpy
from fimdist.core.coded import concatenate, take
from fimdist.core.jit.arrays import Int64s
from fimdist.engines.search.state import NO_LIMIT, SLOT_BITS
from fimdist.errors import RunError
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import ByHash, Routes, Shuffle, blocks_in
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage
from fimdist.store.catalog import positions

_BUCKETS = 256
BY_LABEL = ByHash(1, _BUCKETS)
_UNSHUFFLED = _BUCKETS  # the key of a block too small to shuffle; every task reads it
_FEWEST_SHUFFLED = 1 << 18
_LOOKED_UP_BYTES = 4 << 20
# Arrow's hash table and our copies take this much for a label, beside three times its own bytes.
_BYTES_PER_LABEL = 100
_BYTES_PER_FREQUENT_ITEM = 100  # in a mining task's search
_LABEL_COPIES = 3  # by rank, in the catalog, and for scan 2 or a part of the result
# The shares of a task's memory that the frequent items may take: without their labels, and with.
_ITEMS_SHARE, _LABELLED_ITEMS_SHARE = 2 / 3, 5 / 6

T = TypeVar("T")
LabelRoute = Callable[[tuple], Routes] | ByHash


class Frequent(NamedTuple):
    """Item i is labels[i]: the i-th most frequent, ties going by label."""

    labels: pa.Array
    counts: Int64s
    histogram: Counter[int]  # how many labels have each count, frequent or not


class LabelCounter:
    """Adds up counts by label. With a `writer`, it spills them whenever they fill its memory."""

    def __init__(
        self, memory: int, writer: SpillWriter | None = None, route: LabelRoute = BY_LABEL
    ) -> None:
        self._memory, self._writer, self._route = memory, writer, route
        self._batches: list[tuple[pa.Array, Int64s]] = []
        self._bytes = self._merged_bytes = 0

    def add(self, labels: pa.Array, counts: Int64s) -> None:
        """Labels with a count of 0 are left out."""
        if self._batches and starts_with(labels, self._batches[-1][0]):
            earlier, sums = self._batches.pop()
            self._bytes -= _working_bytes(earlier.nbytes, len(earlier))
            counts = counts + np.pad(sums, (0, len(labels) - len(earlier)))
        self._batches.append(batch := take((labels, counts), counts > 0))
        self._bytes += _working_bytes(batch[0].nbytes, len(batch[0]))
        if self._bytes > max(self._memory, 2 * self._merged_bytes):
            self.totals()
            if self._writer and self._is_full():
                self.spill()

    def totals(self) -> tuple[pa.Array, Int64s]:
        labels, counts = concatenate(self._batches or [(from_strings([]), np.zeros(0, np.int64))])
        if len(self._batches) > 1 and len(labels):
            encoded = pc.dictionary_encode(labels)
            sums = np.bincount(to_numpy(encoded.indices), counts)
            labels, counts = encoded.dictionary, sums.astype(np.int64)
        self._batches = [(labels, counts)]
        self._bytes = self._merged_bytes = _working_bytes(labels.nbytes, len(labels))
        return labels, counts

    def spill(self) -> None:
        assert self._writer
        if not self._batches:
            return
        labels, counts = self.totals()
        if len(labels) < _FEWEST_SHUFFLED and not self._is_full():
            self._writer.add(_UNSHUFFLED, labels, counts)
        else:
            with Shuffle(self._writer, self._route, 0) as shuffle:
                shuffle.add((labels, counts))
        self._batches, self._bytes, self._merged_bytes = [], 0, 0

    def _is_full(self) -> bool:
        return self._merged_bytes > self._memory // 2


def most_frequent_items(run: Run) -> int:
    return min(2**SLOT_BITS - 1, int(run.task_bytes * _ITEMS_SHARE) // _BYTES_PER_FREQUENT_ITEM)


def most_label_bytes(run: Run, n_items: int = 0) -> int:
    """For labels that every task needs."""
    room = int(run.task_bytes * _LABELLED_ITEMS_SHARE) - n_items * _BYTES_PER_FREQUENT_ITEM
    return room // _LABEL_COPIES


def bytes_taken_by(labels: pa.Array) -> int:
    """What these frequent items take of a mining task's memory."""
    return len(labels) * _BYTES_PER_FREQUENT_ITEM + _LABEL_COPIES * _text_bytes(labels)


def find_histogram(
    label_counts: list[Spill], run: Run, stage: str, without: tuple = ()
) -> Counter[int]:
    """How many labels have each count, for a job that has yet to choose its threshold."""
    return find_frequent(label_counts, NO_LIMIT, run, stage, without).histogram


def find_frequent(
    label_counts: list[Spill], min_count: int, run: Run, stage: str, without: tuple = ()
) -> Frequent:
    """The labels that a user named in `without` are given the count 0."""
    most, found, found_bytes = most_frequent_items(run), 0, 0

    def check(result: tuple) -> None:
        nonlocal found, found_bytes
        found, found_bytes = found + len(result[0]), found_bytes + _text_bytes(result[0])
        if found > most:
            raise RunError(
                f"more than {most:,} items reach the count {min_count:,}; raise the threshold"
                + ("" if most == 2**SLOT_BITS - 1 else ", or give each worker more memory")
            )
        if found_bytes > (room := most_label_bytes(run, found)):
            raise RunError(
                f"the labels of the items that reach the count {min_count:,} take more than "
                f"{room // 10**6:,} MB; raise the threshold, or give each worker more memory"
            )

    results = add_up(label_counts, partial(_frequent, min_count, without), check, run, stage)
    histogram: Counter[int] = sum((Counter(result[2]) for result in results), Counter())
    labels, counts = concatenate([result[:2] for result in results])
    del results
    by_label = to_numpy(pc.array_sort_indices(labels))
    order = by_label[np.argsort(-counts[by_label], kind="stable")]
    return Frequent(labels.take(from_numpy(order)), counts[order], histogram)


def add_up(
    label_counts: list[Spill],
    reduce: Callable[[pa.Array, Int64s], T],
    check: Callable[[T], None],
    run: Run,
    stage: str,
    route: LabelRoute = BY_LABEL,
) -> list[T]:
    """`reduce` of the labels and their total counts, for as many buckets at a time as a task holds.

    `check` sees each result as it comes, and may raise to stop the stage.
    """
    size = sum(int(spill.sizes.sum()) for spill in label_counts)
    needed = _working_bytes(size, size // 16)  # with its count, a label takes 16 bytes or so
    n_tasks = run.remember(stage, lambda: min(_BUCKETS, 2 * needed // run.task_bytes + 1))
    args = (label_counts, reduce, route, run.storage, run.task_bytes)
    tasks = [
        Task(f"{first:03}", _add_up, (range(first, _BUCKETS, n_tasks), *args))
        for first in range(n_tasks)
    ]

    def follow(_: str, result: T) -> list[Task]:
        check(result)
        return []

    return list(run.stage(stage, tasks, follow).values())


def counts_of(labels: pa.Array, label_counts: list[Spill], run: Run, stage: str) -> Int64s:
    """The count of each of these labels, which may be 0."""
    tasks = [
        Task(f"{number:05}", _look_up, (labels, spill, run.storage))
        for number, spill in enumerate(label_counts)
    ]
    total = np.zeros(len(labels), np.int64)
    for found, counts in run.stage(stage, tasks).values():
        total[found] += counts
    return total


def _look_up(wanted: pa.Array, spill: Spill, storage: Storage) -> tuple[Int64s, Int64s]:
    """Which of the wanted labels these blocks have, and their counts there."""
    total = np.zeros(len(wanted) + 1, np.int64)  # The last is for all other labels.
    # Each search hashes all wanted labels, so it is given about as many bytes of others.
    for blocks in blocks_in(spill, max(wanted.nbytes, _LOOKED_UP_BYTES)):
        labels, counts = concatenate(list(storage.read([blocks])))
        np.add.at(total, positions(labels, wanted), counts)
    found = np.flatnonzero(total[:-1])
    return found, total[found]


def _add_up(
    share: range,
    spills: list[Spill],
    reduce: Callable[[pa.Array, Int64s], T],
    route: LabelRoute,
    storage: Storage,
    memory: int,
) -> T:
    counter = LabelCounter(memory // 2)
    for labels, counts in storage.read(spills, share):
        counter.add(labels, counts)
    for labels, counts in storage.read(spills, range(_UNSHUFFLED, _UNSHUFFLED + 1)):
        if share.step > 1 and len(labels):
            counts = counts * (route((labels,)).buckets % share.step == share.start)
        counter.add(labels, counts)
    return reduce(*counter.totals())


def _frequent(
    min_count: int, without: tuple, labels: pa.Array, counts: Int64s
) -> tuple[pa.Array, Int64s, dict[int, int]]:
    """The frequent labels, their counts, and the histogram of all the labels."""
    if without:
        named = positions(as_text(without), labels)
        counts = np.where(np.isin(np.arange(len(counts)), named), 0, counts)
    histogram = dict(zip(*(a.tolist() for a in np.unique(counts, return_counts=True)), strict=True))
    return *take((labels, counts), counts >= min_count), histogram


def _text_bytes(labels: pa.Array) -> int:
    """Their bytes beyond the 8 that an item's own share covers."""
    return max(0, labels.nbytes - 8 * len(labels))


def _working_bytes(label_bytes: int, n_labels: int) -> int:
    return 3 * label_bytes + _BYTES_PER_LABEL * n_labels


def as_text(named: tuple) -> pa.Array:
    """Labels that a user named. The command line gives numbers as text, so text is what matches."""
    return from_strings([str(label) for label in named])
