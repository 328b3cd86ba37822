"""From the partitions' label counts to F1, the frequent items in rank order.

There may be more labels than fit in memory, so they are added up in buckets, by hash.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings, to_numpy
from fimdist.core.jit.arrays import Int64s
from fimdist.core.jit.hashing import bucket_of
from fimdist.core.labels.row_hashes import hash_rows
from fimdist.engines.search.state import NO_LIMIT, SLOT_BITS
from fimdist.errors import RunError
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage

_BUCKETS = 256
_UNSORTED = _BUCKETS  # the key of a block too small to deal into buckets; every task reads it
_FEWEST_SORTED = 1 << 18
# Arrow's hash table and our copies take this much for a label, beside three times its own bytes.
_BYTES_PER_LABEL = 100
BYTES_PER_FREQUENT_ITEM = 100  # in a mining task, which may spend two thirds of its memory so


class Frequent(NamedTuple):
    """Item i is labels[i]: the i-th most frequent, ties going by label."""

    labels: pa.Array
    counts: Int64s
    spectrum: Counter[int]  # how many labels have each count, frequent or not


class LabelCounter:
    """Adds up counts by label."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._labels: list[pa.Array] = []
        self._counts: list[Int64s] = []
        self._bytes = self._merged_bytes = 0

    def add(self, labels: pa.Array, counts: Int64s) -> None:
        """Labels with a negative count are left out."""
        if (counts < 0).any():
            labels, counts = labels.filter(from_numpy(counts >= 0)), counts[counts >= 0]
        self._labels.append(labels)
        self._counts.append(counts)
        self._bytes += _working_bytes(labels.nbytes, len(labels))
        if self._bytes > max(self._memory, 2 * self._merged_bytes):
            self.totals()

    def is_empty(self) -> bool:
        return not self._labels

    def is_full(self) -> bool:
        return self._merged_bytes > self._memory // 2

    def totals(self) -> tuple[pa.Array, Int64s]:
        if len(self._labels) > 1:
            encoded = pc.dictionary_encode(pa.concat_arrays(self._labels))
            sums = np.bincount(to_numpy(encoded.indices), np.concatenate(self._counts))
            self._labels, self._counts = [encoded.dictionary], [sums.astype(np.int64)]
        labels, counts = self._labels[0], self._counts[0]
        self._bytes = self._merged_bytes = _working_bytes(labels.nbytes, len(labels))
        return labels, counts

    def spill_to(self, writer: SpillWriter) -> None:
        if self.is_empty():
            return
        labels, counts = self.totals()
        if len(labels) < _FEWEST_SORTED and not self.is_full():
            writer.add(_UNSORTED, labels, counts)
        else:
            buckets = _buckets(labels)
            order = np.argsort(buckets, kind="stable")
            for bucket, rows in enumerate(np.split(order, np.cumsum(np.bincount(buckets))[:-1])):
                writer.add(bucket, labels.take(from_numpy(rows)), counts[rows])
        self._labels, self._counts, self._bytes, self._merged_bytes = [], [], 0, 0


def most_frequent_items(run: Run) -> int:
    return min(2**SLOT_BITS - 1, run.task_bytes * 2 // (3 * BYTES_PER_FREQUENT_ITEM))


def find_spectrum(label_counts: list[Spill], run: Run) -> Counter[int]:
    """How many labels have each count, for a job that has yet to choose its threshold."""
    return find_frequent(label_counts, NO_LIMIT, run, "count 2").spectrum


def find_frequent(label_counts: list[Spill], min_count: int, run: Run, stage: str) -> Frequent:
    size = sum(int(spill.sizes.sum()) for spill in label_counts)
    needed = _working_bytes(size, size // 16)  # with its count, a label takes 16 bytes or so
    n_tasks = run.remember(stage, lambda: min(_BUCKETS, math.ceil(2 * needed / run.task_bytes)))
    most = most_frequent_items(run)
    shares = [range(first, _BUCKETS, n_tasks) for first in range(n_tasks)]
    tasks = [
        Task(
            f"{share.start:03}",
            _add_up,
            (label_counts, share, min_count, run.storage, run.task_bytes),
        )
        for share in shares
    ]
    found = 0

    def check(_: str, result: tuple) -> list[Task]:
        nonlocal found
        found += len(result[1])
        if found > most:
            raise RunError(
                f"more than {most:,} items reach the count {min_count:,}; raise the threshold"
                + ("" if most == 2**SLOT_BITS - 1 else ", or give each worker more memory")
            )
        return []

    results = list(run.stage(stage, tasks, check).values())
    spectrum: Counter[int] = sum((Counter(result[2]) for result in results), Counter())
    results = [result for result in results if result[0] is not None]
    if not results:
        return Frequent(from_strings([]), np.zeros(0, np.int64), spectrum)
    labels = pa.concat_arrays([result[0] for result in results])
    counts = np.concatenate([result[1] for result in results])
    by_label = to_numpy(pc.array_sort_indices(labels))
    order = by_label[np.argsort(-counts[by_label], kind="stable")]
    return Frequent(labels.take(from_numpy(order)), counts[order], spectrum)


def _add_up(
    spills: list[Spill], share: range, min_count: int, storage: Storage, memory: int
) -> tuple[pa.Array | None, Int64s, dict[int, int]]:
    """The frequent labels of these buckets, their counts, and the spectrum of all their labels."""
    counter = LabelCounter(memory // 2)
    for labels, counts in storage.read(spills, share):
        counter.add(labels, counts)
    for labels, counts in storage.read(spills, range(_UNSORTED, _UNSORTED + 1)):
        if share.step > 1:
            counts = np.where(_buckets(labels).astype(int) % share.step == share.start, counts, -1)
        counter.add(labels, counts)
    if counter.is_empty():
        return None, np.zeros(0, np.int64), {}
    labels, counts = counter.totals()
    spectrum = dict(zip(*(a.tolist() for a in np.unique(counts, return_counts=True)), strict=True))
    return labels.filter(from_numpy(counts >= min_count)), counts[counts >= min_count], spectrum


def _buckets(labels: pa.Array) -> np.ndarray:
    return bucket_of(hash_rows([labels], 0), _BUCKETS).astype(np.uint8)


def _working_bytes(label_bytes: int, n_labels: int) -> int:
    return 3 * label_bytes + _BYTES_PER_LABEL * n_labels


def as_text(named: tuple) -> pa.Array:
    """Labels that a user named. The command line gives numbers as text, so text is what matches."""
    return from_strings([str(label) for label in named])
