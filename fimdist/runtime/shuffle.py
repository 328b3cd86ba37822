"""The shuffle: rows go to numbered buckets of spill, so that a later task can hold a whole bucket.

Rows are any tuple of columns (see `core.coded`). A `Shuffle` sorts each batch by bucket as it
comes, while it is in the processor's cache, and writes a block for each bucket when it holds
enough bytes. `split_large` shuffles again, by another hash, the buckets that turn out too large.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from fimdist.core.coded import (
    concatenate,
    map_columns,
    n_rows,
    rows_in,
    runs,
    take,
    to_block,
)
from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.hashing import bucket_of
from fimdist.core.labels.row_hashes import hash_rows
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage

# With more buckets, their blocks become too small to be worth a read each.
MAX_BUCKETS = 512
# A larger block is no quicker to write or read.
_BLOCK_BYTES = 2 << 20


class Routes(NamedTuple):
    """Row r goes to buckets[r]. If `rows` is given, a copy of row rows[i] goes to buckets[i]."""

    buckets: np.ndarray
    rows: np.ndarray | None = None


@dataclass(frozen=True)
class ByHash:
    """Routes rows by a hash of their first `keys` columns, which are Arrow arrays."""

    keys: int
    buckets: int
    salt: int = 0

    def hashes(self, rows: tuple) -> np.ndarray:
        return hash_rows(rows[: self.keys], self.salt)

    def __call__(self, rows: tuple) -> Routes:
        return Routes(bucket_of(self.hashes(rows), self.buckets))


@recorded
class Shuffled(NamedTuple):
    spill: Spill  # keyed by bucket
    rows: Int64s  # in each bucket


class Bucket(NamedTuple):
    spill: Spill
    rows: int

    @property
    def nbytes(self) -> int:
        return int(self.spill.sizes.sum())


class Shuffle:
    """Within a `with`, takes rows and adds them to `writer`. It holds about `max_bytes` of them.

    If `narrowed`, integers wait in their narrowest type, and `from_block` restores them.
    """

    def __init__(
        self,
        writer: SpillWriter,
        route: Callable[[Any], Routes],
        max_bytes: int,
        narrowed: bool = False,
    ) -> None:
        self._writer, self._max_bytes, self._narrowed = writer, max_bytes, narrowed
        self._route = route
        self._held: list[tuple[tuple, list[int]]] = []  # sorted by bucket, with their offsets
        self._bytes, self._types = 0, [None]
        self._rows = np.zeros(0, np.int64)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            self._flush()

    def result(self) -> Shuffled:
        """What was written, once the writer has ended too."""
        return Shuffled(self._writer.spill, self._rows)

    def add(self, rows: tuple) -> None:
        check_cancelled()
        if not n_rows(rows):
            return
        buckets, copies = self._route(rows)
        offsets, order = sorted_by(buckets, max(int(buckets.max(initial=0)) + 1, len(self._rows)))
        if copies is not None or len(offsets) > 2:
            rows = take(rows, order if copies is None else copies[order])
        arrays = to_block(rows)
        if (types := [getattr(array, "type", None) for array in arrays]) != self._types:
            self._flush()
        self._types = types
        self._held.append((rows, offsets.tolist()))
        self._bytes += sum(array.nbytes for array in arrays)
        earlier, self._rows = self._rows, np.diff(offsets)
        self._rows[: len(earlier)] += earlier
        if self._bytes >= min(self._max_bytes, _BLOCK_BYTES * int(np.count_nonzero(self._rows))):
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._bytes = self._held, [], 0
        if not held:
            return
        batches, bounds = zip(*held, strict=True)
        batches = _with_same_dictionaries(batches)
        for bucket in range(len(self._rows)):
            if parts := [
                rows_in(rows, slice(offsets[bucket], offsets[bucket + 1]))
                for rows, offsets in zip(batches, bounds, strict=True)
                if bucket + 1 < len(offsets) and offsets[bucket] < offsets[bucket + 1]
            ]:
                block = map(less_unused_labels, to_block(concatenate(parts)))
                self._writer.add(bucket, *(map(narrow, block) if self._narrowed else block))


def buckets_of(shuffled: list[Shuffled]) -> list[Bucket]:
    """The buckets that hold rows, each with its blocks from all these tasks."""
    rows = np.zeros(max((len(each.rows) for each in shuffled), default=0), np.int64)
    for each in shuffled:
        rows[: len(each.rows)] += each.rows
    spill = Spill.join([each.spill for each in shuffled])
    return [Bucket(spill.select(range(k, k + 1)), int(rows[k])) for k in np.flatnonzero(rows)]


def split_large(
    run: Run,
    stage: str,
    buckets: list[Bucket],
    keys: int,
    load: Callable[[Bucket], float],
    max_bytes: int,
) -> tuple[list[Bucket], list[Spill]]:
    """Buckets that each have a `load` of at most 1, or a single key; and the spill that this adds.

    The given buckets come from `ByHash(keys, ...)`.
    """
    done: list[Bucket] = []
    spills: list[Spill] = []
    salt = 0
    while buckets:
        done += [bucket for bucket in buckets if load(bucket) <= 1]
        salt, tasks = salt + 1, []
        for at, bucket in enumerate(bucket for bucket in buckets if load(bucket) > 1):
            route = ByHash(keys, min(int(2 * load(bucket)) + 1, MAX_BUCKETS), salt)
            tasks.append(Task(f"{at:05}", _split, (bucket.spill, route, run.storage, max_bytes)))
        buckets = []
        for shuffled, one_key in run.stage(f"{stage} {salt}", tasks).values() if tasks else ():
            spills.append(shuffled.spill)
            (done if one_key else buckets).extend(buckets_of([shuffled]))
    return done, spills


def _split(
    spill: Spill, by_hash: ByHash, storage: Storage, max_bytes: int
) -> tuple[Shuffled, bool]:
    """The finer buckets, and whether all rows have the same key."""
    extremes: set[int] = set()

    def route(rows: tuple) -> Routes:
        hashes = by_hash.hashes(rows)
        extremes.update((int(hashes.min()), int(hashes.max())))
        return Routes(bucket_of(hashes, by_hash.buckets))

    with storage.spill("split") as writer, Shuffle(writer, route, max_bytes) as shuffle:
        for block in storage.read([spill]):
            shuffle.add(block)
    return shuffle.result(), len(extremes) == 1


def blocks_in(spill: Spill, max_bytes: float) -> list[Spill]:
    """The spill in runs of adjacent blocks, each of at most `max_bytes` or one block."""
    return [Spill(spill.names, *rows_in(spill[1:], run)) for run in runs(spill.sizes, max_bytes)]


def by_bucket(buckets: np.ndarray, n_buckets: int) -> Iterator[tuple[int, UInt32s]]:
    """Each bucket that is used, with its rows in ascending order."""
    offsets, order = sorted_by(buckets, n_buckets)
    for bucket in np.flatnonzero(np.diff(offsets)).tolist():
        yield bucket, order[offsets[bucket] : offsets[bucket + 1]]


def sorted_by(codes: np.ndarray, distinct: int) -> tuple[Int64s, UInt32s]:
    """The places of code c are order[offsets[c]:offsets[c + 1]], ascending."""
    offsets, order = np.zeros(distinct + 2, np.int64), np.empty(len(codes), np.uint32)
    _counting_sort(codes.astype(np.uint32, copy=False), offsets, order)
    return offsets[:-1], order


def _with_same_dictionaries(batches: tuple) -> tuple:
    """Unify each column's dictionaries once, or Arrow would do so for every bucket."""

    def unified(*columns: Any) -> list:
        if isinstance(columns[0], pa.DictionaryArray):
            return pa.chunked_array(columns).unify_dictionaries().chunks
        return list(columns)

    if not any(isinstance(column, pa.DictionaryArray) for column in batches[0]):
        return batches
    return tuple(zip(*map_columns(unified, *batches), strict=True))


def less_unused_labels(column: Any) -> Any:
    """Every block stores its dictionary, which must not be far larger than its rows need."""
    if not isinstance(column, pa.DictionaryArray):
        return column
    if column.dictionary.nbytes <= column.indices.nbytes:
        return column
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary))


@kernel
def _counting_sort(codes: ConstUInt32s, offsets: Int64s, order: UInt32s) -> None:
    counts, cursors = offsets[2:], offsets[1:]
    for code in codes:
        counts[code] += 1
    for at in range(1, len(offsets)):
        offsets[at] += offsets[at - 1]
    for place, code in enumerate(codes):
        order[np.uint64(cursors[code])] = place
        cursors[code] += 1
