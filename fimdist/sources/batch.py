"""What a source gives the job: partitions, each a stream of batches of transactions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fimdist.core.coded import Lists, concatenate, rows_in, runs, take, to_block
from fimdist.core.jit.arrays import ConstInt64s
from fimdist.core.labels.encoding import Encoded, encode
from fimdist.errors import InputError
from fimdist.runtime.spill.blocks import Block, narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage

# The longest basket still fits the memory of one task under the least budget.
MAX_BASKET = 1_000_000
MAX_WEIGHT = 2**31 - 1
# A long string takes the memory of another item for each so many of its bytes.
BYTES_PER_ITEM = 16
# In items: a batch that is worth joining to others, and the memory of its arrays as objects.
_SMALL_BATCH, _BATCH_OVERHEAD = 1 << 14, 100


class Batch(NamedTuple):
    """Weighted transactions, whose items are positions among `labels`.

    A row may be empty, and may repeat an item. The arrays may be read-only views of the input.
    """

    items: Lists
    weights: ConstInt64s  # from 1 to MAX_WEIGHT
    labels: pa.Array  # distinct and not null, some maybe unused; one type throughout a source
    dropped: int = 0  # null and empty items that were left out
    keys: tuple[pa.Array, ...] = ()  # the columns that identify each transaction, if asked for
    groups: tuple[pa.Array, ...] = ()  # each transaction's group, as the columns of `group_by`
    values: np.ndarray | None = None  # what each of items.codes is worth, if asked for

    @property
    def offsets(self) -> np.ndarray:
        return self.items.offsets

    def take(self, rows: np.ndarray) -> "Batch":
        """The transactions at some positions, or under a mask."""
        return self._selected(lambda columns: take(columns, rows))

    def view(self, run: slice) -> "Batch":
        return self._selected(lambda columns: rows_in(columns, run))

    def _selected(self, select: Callable[[tuple], tuple]) -> "Batch":
        items, weights, keys, groups = select((self.items, self.weights, self.keys, self.groups))
        values = self.values
        if values is not None:  # Lists hold 32 bits a code, so a value passes as two codes.
            (halves,) = select((Lists(2 * self.offsets, values.view(np.uint32)),))
            values = halves.codes.view(np.float64)
        return Batch(items, weights, self.labels, self.dropped, keys, groups, values)

    def to_block(self) -> Block:
        """For a spill, with its items and weights narrowed, since it may wait long in memory."""
        sizes = np.array([self.dropped, len(self.keys), len(self.groups)])
        values = () if self.values is None else (self.values,)
        numbers = self.offsets, narrow(self.items.codes), narrow(self.weights)
        return (*numbers, self.labels, sizes, *to_block((self.keys, self.groups, values)))

    @classmethod
    def from_block(cls, block: Block, widen: bool = True) -> "Batch":
        """Kernels need `widen`. A reader that copies the numbers anyway is faster without."""
        offsets, codes, weights, labels, sizes, *rest = block
        if widen:
            codes, weights = np.asarray(codes, np.uint32), np.asarray(weights, np.int64)
        dropped, n_keys, n_groups = sizes.tolist()
        keys, groups = tuple(rest[:n_keys]), tuple(rest[n_keys : n_keys + n_groups])
        values = rest[n_keys + n_groups :]
        return cls(Lists(offsets, codes), weights, labels, dropped, keys, groups, *values)


class Partition(Protocol):
    """A part of the input that one task reads. It can be pickled."""

    def batches(self, max_items: int) -> Iterator[Batch]:
        """Batches of about `max_items` items and rows, read in 40 bytes of memory for each."""


class SpilledBatches(NamedTuple):
    """A partition of batches that were spilled with `Batch.to_block`."""

    storage: Storage
    spill: Spill

    def batches(self, max_items: int) -> Iterator[Batch]:
        for block in self.storage.read([self.spill]):
            yield from slices(Batch.from_block(block), max_items)


class HeldBatch(NamedTuple):
    """A partition of one batch that is in memory."""

    batch: Batch

    def batches(self, max_items: int) -> Iterator[Batch]:
        return slices(self.batch, max_items)


def from_rows(offsets: np.ndarray, items: Encoded, values: np.ndarray | None = None) -> Batch:
    """Transactions of weight 1, less their null and empty items."""
    codes = items.codes
    if items.filled is not None:
        offsets, codes = kept_offsets(offsets, items.filled), codes[items.filled]
        values = None if values is None else values[items.filled]
    lists = Lists(offsets.astype(np.int32, copy=False), codes)
    weights = np.ones(len(offsets) - 1, np.int64)
    return Batch(lists, weights, items.labels, len(items.codes) - len(codes), values=values)


def kept_offsets(offsets: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The offsets of the rows once only the `kept` items remain."""
    return offsets - np.searchsorted(np.flatnonzero(~kept), offsets)


def weigh(batch: Batch, weights: np.ndarray) -> Batch:
    """Give the rows their weights, and leave out those that have none."""
    return batch._replace(weights=weights).take(weights > 0)


def check_lengths(offsets: np.ndarray, locate: Callable[[int], str]) -> None:
    if offsets[-1] > MAX_BASKET and (lengths := np.diff(offsets)).max() > MAX_BASKET:
        raise too_long(locate(int(lengths.argmax())))


def too_long(where: str) -> InputError:
    return InputError(f"{where}: a transaction may have at most {MAX_BASKET:,} items")


def coalesced(batches: Iterable[Batch], max_items: int) -> Iterator[Batch]:
    """Small batches joined, such as those of small files. Each costs every later stage a step."""
    small: list[Batch] = []
    held = 0
    for batch in batches:
        size = len(batch.items.codes) + len(batch.weights) + batch.labels.nbytes // BYTES_PER_ITEM
        is_small = size <= _SMALL_BATCH and not batch.keys and batch.values is None
        if small and not (is_small and held + size <= max_items):
            yield with_common_labels(small)
            small, held = [], 0
        if is_small:
            small.append(batch)
            held += size + _BATCH_OVERHEAD
        else:
            yield batch
    if small:
        yield with_common_labels(small)


def joined(parts: list[Batch], labels: pa.Array) -> Batch:
    """One batch of parts whose items all index these labels. Keys and values are not kept."""
    items, weights, groups = concatenate([(p.items, p.weights, p.groups) for p in parts])
    return Batch(items, weights, labels, sum(part.dropped for part in parts), groups=groups)


def with_common_labels(parts: list[Batch]) -> Batch:
    """As `joined`, for parts that each have labels of their own."""
    if len(parts) == 1:
        return parts[0]
    (every,) = concatenate([(part.labels,) for part in parts])
    codes, labels, _ = encode(every, len(every))
    firsts = accumulate((len(part.labels) for part in parts), initial=0)
    recoded = [
        part._replace(items=Lists(part.offsets, codes[first:].take(part.items.codes)))
        for part, first in zip(parts, firsts, strict=False)
    ]
    return joined(recoded, labels)


def slices(batch: Batch, max_items: int) -> Iterator[Batch]:
    """Readers aim at `max_items`, so a batch that is a little over is left whole."""
    most = max_items + max_items // 4
    if 0 < len(batch.weights) <= most - len(batch.items.codes):
        yield batch
        return
    for rows in runs(batch.items.lengths() + 1, most):
        yield batch.view(rows)._replace(dropped=0 if rows.start else batch.dropped)
