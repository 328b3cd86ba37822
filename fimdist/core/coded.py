"""Batches of rows as columns of flat arrays, with a code in place of each label.

`Lists` is the one ragged array. Transactions, itemsets and rules are tuples of *columns*: each is
`Lists`, a NumPy or Arrow array with an entry for each row, or a tuple of those. The functions here
take any such tuple.

In a result, a code is a label's position among the ascending labels, so codes sort as labels do.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from fimdist.core.jit.arrays import ConstInt32s, ConstInt64s, ConstUInt32s, Int32s, UInt32s
from fimdist.core.jit.compiler import kernel, view

# A batch of this many codes takes a millisecond or two, which hides the Python around it, and
# 2 MB, so that a task can hold several.
BATCH_CODES = 1 << 19

Extras = tuple[np.ndarray, ...]


class Lists(NamedTuple):
    """List r is codes[offsets[r]:offsets[r + 1]]. The offsets start at 0."""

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

    def keep(self, kept: np.ndarray) -> "Lists":
        """The same lists with only the codes under a mask."""
        return Lists(_offsets(kept)[self.offsets], self.codes[kept])

    def count_held(self, wanted: np.ndarray) -> Int32s:
        """For each list, the number of its codes for which wanted[code] is true."""
        return np.diff(_offsets(wanted[self.codes])[self.offsets])

    def hold_any(self, wanted: np.ndarray) -> np.ndarray:
        return self.count_held(wanted) > 0


class ListsBuffer(NamedTuple):
    """Room for `Lists` that a kernel writes."""

    offsets: Int32s
    codes: UInt32s

    @classmethod
    def allocate(cls, lists: int, codes: int) -> "ListsBuffer":
        room = cls(np.empty(lists + 1, np.int32), np.empty(codes, np.uint32))
        room.offsets[0] = 0
        return room

    def filled(self, n: int) -> Lists:
        """A view of the first n lists."""
        return Lists(self.offsets[: n + 1], self.codes[: self.offsets[n]])


class CodedItemsets(NamedTuple):
    items: Lists  # each ascending
    counts: ConstInt64s
    extras: Extras = ()  # stored numbers that do not follow from the counts; a form names them


class CodedRules(NamedTuple):
    antecedents: Lists
    consequents: Lists
    counts: ConstInt64s
    antecedent_counts: ConstInt64s
    consequent_counts: ConstInt64s
    extras: Extras = ()


Rows = TypeVar("Rows", CodedItemsets, CodedRules)
Columns = TypeVar("Columns", bound=tuple)


def as_rules(itemsets: CodedItemsets) -> CodedRules:
    """Each itemset Z as the rule Z => {}, with its count in all three columns."""
    items, counts, extras = itemsets
    nothing = Lists(np.zeros_like(items.offsets), np.empty(0, np.uint32))
    return CodedRules(items, nothing, counts, counts, counts, extras)


def n_rows(rows: tuple) -> int:
    first = rows[0]
    return len(first.offsets) - 1 if isinstance(first, Lists) else len(first)


def size(rows: tuple) -> int:
    """The number of codes."""
    return sum(len(column.codes) for column in rows if isinstance(column, Lists))


def lengths(rows: tuple) -> np.ndarray:
    """The number of codes in each row."""
    return reduce(np.add, (column.lengths() for column in rows if isinstance(column, Lists)))


def take(rows: Columns, chosen: np.ndarray) -> Columns:
    """The rows at some positions, or under a mask."""
    if chosen.dtype == bool:
        if chosen.all():
            return rows
        chosen = np.flatnonzero(chosen)

    def of(column: Any) -> Any:
        if isinstance(column, Lists | np.ndarray):
            return column.take(chosen)
        from fimdist.core.arrow import from_numpy  # Here, so that the engines need no Arrow.

        return column.take(from_numpy(chosen))

    return map_columns(of, rows)


def rows_in(rows: Columns, run: slice) -> Columns:
    """A view of some adjacent rows."""
    return map_columns(lambda c: c.view(run) if isinstance(c, Lists) else c[run], rows)


def concatenate(batches: Sequence[Columns]) -> Columns:
    """The rows of at least one batch."""
    filled = [rows for rows in batches if n_rows(rows)] or batches[:1]
    return filled[0] if len(filled) == 1 else map_columns(_concatenate_column, *filled)


def split(rows: Columns, max_codes: int) -> Iterator[Columns]:
    """The rows as views, in batches of at most `max_codes` codes (or of one row)."""
    if size(rows) <= max_codes:
        return iter([rows])
    return (rows_in(rows, run) for run in runs(lengths(rows), max_codes))


class Batcher(Generic[Columns]):
    """Within a `with`, passes the rows it is given to `emit` in batches of up to `max_codes`."""

    def __init__(self, emit: Callable[[Columns], None], max_codes: int) -> None:
        self._emit: Callable[[Columns], None] = emit
        self._max_codes = max_codes
        self._waiting: list[Columns] = []
        self._codes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            self._flush()

    def add(self, rows: Columns) -> None:
        for batch in split(rows, self._max_codes):
            if self._codes + size(batch) > self._max_codes:
                self._flush()
            if n_rows(batch):
                self._waiting.append(batch)
                self._codes += size(batch)

    def _flush(self) -> None:
        if self._waiting:
            rows, self._waiting, self._codes = concatenate(self._waiting), [], 0
            self._emit(rows)


def map_columns(function: Callable, *batches: Columns) -> Columns:
    """A tuple like the batches, of `function` of each column's counterparts in all of them."""
    columns = [
        map_columns(function, *same) if type(same[0]) is tuple else function(*same)
        for same in zip(*batches, strict=True)
    ]
    return getattr(batches[0], "_make", type(batches[0]))(columns)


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


def to_block(rows: tuple) -> list:
    """The flat arrays, as a spill takes them."""
    return [*chain.from_iterable(to_block(c) if isinstance(c, tuple) else [c] for c in rows)]


def from_block(kind: type[Columns], block: Iterable[np.ndarray]) -> Columns:
    """The rows that `to_block` gave, in the annotated types if the arrays were narrowed."""
    arrays = iter(block)

    def column(hint: Any) -> Any:
        if hint is Lists:
            return from_block(Lists, arrays)
        if hint is Extras:
            return tuple(arrays)
        return np.asarray(next(arrays), hint.__metadata__[0].dtype.name)

    return kind(*map(column, kind.__annotations__.values()))


def no_rows(kind: type[Rows]) -> Rows:
    numbers = np.empty(0, np.int64)
    hints = [hint for hint in kind.__annotations__.values() if hint is not Extras]
    columns: list[Any] = [Lists.allocate(numbers) if hint is Lists else numbers for hint in hints]
    return kind(*columns)


def _offsets(lengths: np.ndarray) -> Int32s:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=offsets[1:])
    return offsets


def _concatenate_column(*parts: Any) -> Any:
    if isinstance(parts[0], Lists):
        starts = np.cumsum([0, *(len(part.codes) for part in parts)], dtype=np.int32)
        ends = (part.offsets[1:] + start for part, start in zip(parts, starts, strict=False))
        return Lists(np.concatenate([starts[:1], *ends]), np.concatenate([p.codes for p in parts]))
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from pyarrow import concat_arrays

    return concat_arrays(parts)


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
