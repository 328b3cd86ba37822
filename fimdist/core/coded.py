"""Itemsets and rules as columns of flat arrays, with a code in place of each label.

A code is a label's position among the result's ascending labels, so codes sort as labels do.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from fimdist.core.jit.arrays import ConstInt32s, ConstInt64s, ConstUInt32s, Int32s, UInt32s
from fimdist.core.jit.compiler import kernel, view

# A batch of this many codes takes a millisecond or two, which hides the Python around it, and
# 2 MB, so that a task can hold several.
BATCH_CODES = 1 << 19


class Lists(NamedTuple):
    """List r is codes[offsets[r]:offsets[r + 1]], ascending. The offsets start at 0."""

    offsets: ConstInt32s
    codes: ConstUInt32s

    @classmethod
    def allocate(cls, lengths: np.ndarray) -> "Lists":
        """Lists of these lengths, whose codes are yet to be written."""
        offsets = _offsets(lengths)
        return cls(offsets, np.empty(offsets[-1], np.uint32))

    def lengths(self) -> Int32s:
        return np.diff(self.offsets)

    def view(self, run: slice) -> "Lists":
        offsets = self.offsets[run.start : run.stop + 1]
        return Lists(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])

    def take(self, rows: np.ndarray) -> "Lists":
        taken = Lists.allocate(self.offsets[1:][rows] - self.offsets[rows])
        _copy_lists(self, rows.astype(np.int64, copy=False), taken.codes)
        return taken

    def hold_any(self, wanted: np.ndarray) -> np.ndarray:
        """For each list, whether wanted[code] is true for one of its codes."""
        return np.diff(_offsets(wanted[self.codes])[self.offsets]) > 0


class CodedItemsets(NamedTuple):
    items: Lists
    counts: ConstInt64s


class CodedRules(NamedTuple):
    antecedents: Lists
    consequents: Lists
    counts: ConstInt64s
    antecedent_counts: ConstInt64s
    consequent_counts: ConstInt64s


Rows = TypeVar("Rows", CodedItemsets, CodedRules)


def as_rules(itemsets: CodedItemsets) -> CodedRules:
    """Each itemset Z as the rule Z => {}, with its count in all three columns."""
    counts = itemsets.counts
    nothing = Lists(np.zeros_like(itemsets.items.offsets), np.empty(0, np.uint32))
    return CodedRules(itemsets.items, nothing, counts, counts, counts)


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    """The rows at some positions, or under a mask."""
    if chosen.dtype == bool:
        if chosen.all():
            return rows
        chosen = np.flatnonzero(chosen)
    return _like(rows, (column.take(chosen) for column in rows))


def concatenate(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    return _like(batches[0], map(_concatenate_column, zip(*batches, strict=True)))


def split(rows: Rows, max_codes: int) -> Iterator[Rows]:
    """The rows as views, in batches of at most `max_codes` codes (or of one row)."""
    if size(rows) <= max_codes:
        yield rows
        return
    for run in runs(lengths(rows), max_codes):
        yield _like(rows, (c.view(run) if isinstance(c, Lists) else c[run] for c in rows))


class Batcher(Generic[Rows]):
    """Within a `with`, passes the rows it is given to `emit` in batches of up to `max_codes`."""

    def __init__(self, emit: Callable[[Rows], None], max_codes: int) -> None:
        self._emit: Callable[[Rows], None] = emit
        self._max_codes = max_codes
        self._waiting: list[Rows] = []
        self._codes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            self._flush()

    def add(self, rows: Rows) -> None:
        for batch in split(rows, self._max_codes):
            if self._codes + size(batch) > self._max_codes:
                self._flush()
            if len(batch.counts):
                self._waiting.append(batch)
                self._codes += size(batch)

    def _flush(self) -> None:
        if self._waiting:
            rows, self._waiting, self._codes = concatenate(self._waiting), [], 0
            self._emit(rows)


def size(rows: Rows) -> int:
    """The number of codes."""
    return sum(len(column.codes) for column in rows if isinstance(column, Lists))


def lengths(rows: Rows) -> np.ndarray:
    """The number of codes in each row."""
    return reduce(np.add, (column.lengths() for column in rows if isinstance(column, Lists)))


def runs(sizes: np.ndarray, limit: float) -> Iterator[slice]:
    """Cut a sequence into runs whose sizes add up to at most `limit`, or that are one long."""
    ends = np.cumsum(sizes)
    start = 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, ends[start] - sizes[start] + limit, side="right"))
        yield slice(start, stop := max(stop, start + 1))
        start = stop


def distinct(values: np.ndarray) -> np.ndarray:
    """Non-negative integers, sorted and each once. `np.unique` hashes them, which is slower."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) != 0]


def to_block(rows: Rows) -> list[np.ndarray]:
    """The flat arrays, as a spill takes them."""
    columns = (column if isinstance(column, Lists) else [column] for column in rows)
    return [array for column in columns for array in column]


def from_block(kind: type[Rows], block: Iterable[np.ndarray]) -> Rows:
    arrays = iter(block)
    return kind._make(
        Lists(next(arrays), next(arrays)) if column is Lists else next(arrays)
        for column in kind.__annotations__.values()
    )


def no_rows(kind: type[Rows]) -> Rows:
    numbers = np.empty(0, np.int64)
    columns = kind.__annotations__.values()
    return kind._make(Lists.allocate(numbers) if c is Lists else numbers for c in columns)


def _like(rows: Rows, columns: Iterable[Any]) -> Rows:
    return type(rows)(*columns)


def _offsets(lengths: np.ndarray) -> Int32s:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=offsets[1:])
    return offsets


def _concatenate_column(parts: Sequence) -> Lists | np.ndarray:
    if not isinstance(parts[0], Lists):
        return np.concatenate(parts)
    offsets = _offsets(np.concatenate([part.lengths() for part in parts]))
    return Lists(offsets, np.concatenate([part.codes for part in parts]))


@view
def list_at(lists: Lists, row: int) -> ConstUInt32s:
    return lists.codes[lists.offsets[np.uint64(row)] : lists.offsets[np.uint64(row + 1)]]


@kernel
def _copy_lists(lists: Lists, rows: ConstInt64s, out: UInt32s) -> None:
    end = np.uint64(0)
    for row in rows:
        for code in list_at(lists, row):
            out[end] = code
            end += np.uint64(1)
