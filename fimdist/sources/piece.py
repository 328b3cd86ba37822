"""A piece is some rows of one file or frame; a partition reads one or more of them in turn."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.core.coded import runs
from fimdist.errors import InputError
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, Partition, coalesced, slices
from fimdist.sources.infer.layout import Layout
from fimdist.sources.prepare.frame import Frame, to_batch

T = TypeVar("T")

# So many order lines stay in the processor's cache while they are shuffled to their buckets.
_LINES_PER_FRAME = 1 << 17


@dataclass(frozen=True)
class Piece(ABC):
    layout: Layout
    label_type: pa.DataType | None  # None if only reading tells
    size: int  # about how many items it holds

    @property
    def rows_skipped(self) -> int:
        """How many rows it leaves out unread, since they cannot meet `where`."""
        return 0

    def repeatable(self, storage: Storage) -> "Piece":
        """The same rows, to be read more than once."""
        return self

    def split(self, count: int) -> Sequence["Piece"]:
        """The same rows in at most `count` pieces."""
        return [self]

    @abstractmethod
    def frames(self, max_items: int) -> Iterator[Frame]:
        """Its rows, at least one and about `max_items` cells at a time."""

    def batches(self, max_items: int) -> Iterator[Batch]:
        for frame in self.frames(max_items):
            yield to_batch(frame, self.layout)


@dataclass(frozen=True)
class Chain:
    """Several parts as one partition, with one type of label and batches of bounded size."""

    parts: Sequence[Partition]
    label_type: pa.DataType

    def batches(self, max_items: int) -> Iterator[Batch]:
        batches = self._batches(max_items)
        return coalesced(batches, max_items) if len(self.parts) > 1 else batches

    def _batches(self, max_items: int) -> Iterator[Batch]:
        for part in self.parts:
            for batch in part.batches(max_items):
                labels = _checked(cast_labels(batch.labels, self.label_type))
                yield from slices(batch._replace(labels=labels), max_items)


def _checked(labels: pa.Array) -> pa.Array:
    """Arrow reads Parquet's strings without checking that they are UTF-8."""
    try:
        labels.validate(full=True)
    except pa.ArrowInvalid:
        raise InputError("an item is stored as text, but its bytes are not UTF-8") from None
    return labels


def rows_per_frame(layout: Layout, max_items: int, items_per_row: float) -> int:
    rows = max(1, int(max_items / (1 + items_per_row)))
    return min(rows, _LINES_PER_FRAME) if layout.kind == "long" else rows


def even_parts(columns: list[pa.Array], max_items: int) -> Iterator[tuple[int, list[pa.Array]]]:
    """The columns, in parts if their lists are longer than reckoned. Each has its first row."""
    lists = [column for column in columns if isinstance(column, pa.ListArray | pa.LargeListArray)]
    offsets = [to_numpy(column.offsets) for column in lists]
    if sum(int(ends[-1] - ends[0]) for ends in offsets) <= 2 * max_items:
        yield 0, columns
        return
    for rows in runs(1 + np.diff(offsets).sum(axis=0), max_items):
        yield rows.start, [column[rows] for column in columns]


def cast_labels(labels: pa.Array, kind: pa.DataType) -> pa.Array:
    if labels.type == kind:
        return labels
    try:
        return labels.cast(kind) if labels.null_count < len(labels) else pa.nulls(len(labels), kind)
    except pa.ArrowInvalid as error:
        raise InputError(f"the input mixes signed and unsigned 64-bit integers: {error}") from None


def balance(pieces: Iterable[Piece], size: int) -> list[list[Piece]]:
    """Split large pieces and join small ones into lists of about `size` items."""
    parts = (part for piece in pieces for part in piece.split(max(1, -(-piece.size // size))))
    return pack(((part, part.size) for part in parts), size)


def pack(sized: Iterable[tuple[T, float]], size: float) -> list[list[T]]:
    """Keep the order, and start a new list wherever one would grow past `size`."""
    lists: list[list[T]] = []
    room = 0.0
    for part, part_size in sized:
        if not lists or part_size > room:
            lists.append([])
            room = size
        lists[-1].append(part)
        room -= part_size
    return lists


def even_ranges(whole: range, count: int) -> list[range]:
    """At most `count` ranges of nearly equal length, none empty."""
    bounds = sorted({whole.start + len(whole) * part // count for part in range(count + 1)})
    return [range(start, stop) for start, stop in pairwise(bounds)]
