"""What a source gives the job: partitions, each a stream of batches of transactions."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fimdist.core.coded import runs
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s
from fimdist.core.labels.encoding import Encoded
from fimdist.errors import InputError

# The longest basket still fits the memory of one task under the least budget.
MAX_BASKET = 1_000_000
MAX_WEIGHT = 2**31 - 1


class Batch(NamedTuple):
    """Weighted transactions: row r is labels[items[offsets[r]:offsets[r + 1]]].

    A row may be empty, and may repeat an item. The arrays may be read-only views of the input.
    """

    offsets: ConstInt64s
    items: ConstUInt32s
    weights: ConstInt64s  # from 1 to MAX_WEIGHT
    labels: pa.Array  # distinct and not null, some maybe unused; one type throughout a source
    dropped: int  # null and empty items that were left out


class Partition(Protocol):
    """A part of the input that one task reads. It can be pickled."""

    def batches(self, max_items: int) -> Iterator[Batch]:
        """Batches of about `max_items` items and rows, read in 40 bytes of memory for each."""


def from_rows(offsets: np.ndarray, items: Encoded) -> Batch:
    """Transactions of weight 1, less their null and empty items."""
    codes = items.codes
    if items.filled is not None:
        offsets, codes = kept_offsets(offsets, items.filled), codes[items.filled]
    weights = np.ones(len(offsets) - 1, np.int64)
    return Batch(offsets, codes, weights, items.labels, len(items.codes) - len(codes))


def kept_offsets(offsets: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The offsets of the rows once only the `kept` items remain."""
    return offsets - np.searchsorted(np.flatnonzero(~kept), offsets)


def weigh(batch: Batch, weights: np.ndarray) -> Batch:
    """Give the rows their weights, and leave out those that have none."""
    if weights.all():
        return batch._replace(weights=weights)
    lengths, kept = np.diff(batch.offsets), weights > 0
    offsets = np.concatenate([[0], np.cumsum(lengths[kept])])
    items = batch.items[np.repeat(kept, lengths)]
    return batch._replace(offsets=offsets, items=items, weights=weights[kept])


def check_lengths(offsets: np.ndarray, locate: Callable[[int], str]) -> None:
    if offsets[-1] > MAX_BASKET and (lengths := np.diff(offsets)).max() > MAX_BASKET:
        raise too_long(locate(int(lengths.argmax())))


def too_long(where: str) -> InputError:
    return InputError(f"{where}: a transaction may have at most {MAX_BASKET:,} items")


def joined(parts: list[Batch], labels: pa.Array) -> Batch:
    """One batch of parts whose items all index these labels."""
    starts = np.cumsum([0, *(len(part.items) for part in parts)])
    ends = (part.offsets[1:] + start for part, start in zip(parts, starts, strict=False))
    return Batch(
        offsets=np.concatenate([starts[:1], *ends]),
        items=np.concatenate([part.items for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        labels=labels,
        dropped=sum(part.dropped for part in parts),
    )


def slices(batch: Batch, max_items: int) -> Iterator[Batch]:
    """Readers aim at `max_items`, so a batch that is a little over is left whole."""
    most, dropped = max_items + max_items // 4, batch.dropped
    if 0 < len(batch.weights) <= most - len(batch.items):
        yield batch
        return
    for rows in runs(np.diff(batch.offsets) + 1, most):
        offsets = batch.offsets[rows.start : rows.stop + 1]
        items = batch.items[offsets[0] : offsets[-1]]
        offsets = offsets - offsets[0] if rows.start else offsets
        yield Batch(offsets, items, batch.weights[rows], batch.labels, dropped)
        dropped = 0
