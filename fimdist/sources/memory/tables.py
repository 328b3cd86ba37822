"""Pieces of tables in memory: Arrow tables, and streams of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import pyarrow as pa

from fimdist.core.arrow import from_strings
from fimdist.core.labels.encoding import is_list, is_text
from fimdist.errors import InputError
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import BYTES_PER_ITEM
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import typed_layout
from fimdist.sources.infer.layout import Layout
from fimdist.sources.piece import Piece, even_parts, even_ranges, rows_per_frame
from fimdist.sources.prepare.frame import Frame, item_type, row_locator

_ROWS_PER_BLOCK = 1 << 14


@dataclass(frozen=True)
class RowsPiece(Piece):
    """Rows of something that can be sliced."""

    name: str
    data: Any
    rows: range
    columns_of: Callable[[Any, Layout, range], list[pa.Array]]

    def split(self, count: int) -> Sequence[Self]:
        parts = even_ranges(self.rows, count)
        return [replace(self, rows=rows, size=self.size // len(parts)) for rows in parts]

    def frames(self, max_items: int) -> Iterator[Frame]:
        step = rows_per_frame(self.layout, max_items, self.size / max(1, len(self.rows)))
        for rows in even_ranges(self.rows, -(-len(self.rows) // step) or 1):
            for first, columns in even_parts(
                self.columns_of(self.data, self.layout, rows), max_items
            ):
                yield Frame.of(self.layout, columns, row_locator(self.name, rows.start + first))


@dataclass(frozen=True)
class StreamPiece(Piece):
    """Tables that come one after the other."""

    name: str
    tables: Callable[[], Iterator[pa.Table]]

    def frames(self, max_items: int) -> Iterator[Frame]:
        done = 0
        for table in self.tables():
            layout = self._widened(table.column_names)
            piece = _arrow_piece(table, layout, self.name)
            for frame in piece.frames(max_items):
                yield frame._replace(locate=row_locator(self.name, done))
                done += frame.rows

    def repeatable(self, storage: Storage) -> Self:
        """An iterator gives its tables once, so they are copied to spill."""
        with storage.spill("rows") as writer:
            for table in self.tables():
                for batch in table.to_batches(_ROWS_PER_BLOCK):
                    writer.add(0, from_strings(table.column_names), *batch.columns)

        def tables() -> Iterator[pa.Table]:
            for names, *columns in storage.read([writer.spill]):
                yield pa.Table.from_arrays(columns, names.to_pylist())

        return replace(self, tables=tables)

    def _widened(self, names: list[str]) -> Layout:
        """Padded baskets may grow longer than those in the first rows."""
        layout, late = self.layout, range(len(self.layout.names), len(names))
        if not late or not layout.open_ended:
            return layout
        if layout.kind != "baskets":
            raise InputError(
                f"{self.name}: the column {names[late[0]]!r} is not in the first rows; "
                "give every row the same keys"
            )
        return layout._replace(names=names, items=[*layout.items, *late])


def open_arrow(table: pa.Table, hints: Hints, name: str) -> RowsPiece:
    layout = typed_layout(name, table.schema, lambda: table.columns, hints)
    return _arrow_piece(table, layout, name)


def open_stream(tables: Iterator[pa.Table], hints: Hints, name: str) -> StreamPiece:
    """The first table settles the layout. The piece can be read once."""
    if (first := next(tables, None)) is None:
        raise no_rows(name)
    layout = typed_layout(name, first.schema, lambda: first.columns, hints)
    return StreamPiece(layout, None, 0, name, once(chain([first], tables), name))


def no_rows(name: str) -> InputError:
    return InputError(f"{name} is empty: it holds no transactions, or was read before")


def once(tables: Iterator[pa.Table], name: str) -> Callable[[], Iterator[pa.Table]]:
    """A function that gives the tables. A second call would give only those left, so it fails."""
    unread = [tables]

    def take() -> Iterator[pa.Table]:
        if not unread:
            raise InputError(f"{name} can be read only once, and was read before")
        return unread.pop()

    return take


def _arrow_piece(table: pa.Table, layout: Layout, name: str) -> RowsPiece:
    size = count_items([chunk for c in layout.items for chunk in table.column(c).chunks])
    kind = item_type(layout, table.schema.types)
    return RowsPiece(layout, kind, size, name, table, range(len(table)), _arrow_columns)


def count_items(arrays: list[pa.Array]) -> int:
    """How many items the values count as, by the memory that they take."""
    return sum(map(_count_items, arrays))


def _count_items(array: pa.Array) -> int:
    if not is_list(array.type):
        return len(array)
    items = array.flatten()
    if items.type == pa.string_view():  # Older releases of pyarrow do not know its `nbytes`.
        return len(items) + items.get_total_buffer_size() // BYTES_PER_ITEM
    return len(items) + (items.nbytes // BYTES_PER_ITEM if is_text(items.type) else 0)


def _arrow_columns(table: pa.Table, layout: Layout, rows: range) -> list[pa.Array]:
    return [whole(table.column(c)[rows.start : rows.stop]) for c in layout.columns]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
