"""Pieces of delimited text with columns: order lines, one-hot tables and categories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from fimdist.sources.formats.text.cells import CellRows
from fimdist.sources.formats.text.lines import CHUNK_BYTES, TextPiece
from fimdist.sources.formats.text.tokenizer import tokenize
from fimdist.sources.infer.sniffer import Dialect
from fimdist.sources.prepare.frame import Frame

# A condition takes many short calls into Arrow for each frame, and threads wait for each other
# between those.
_CHUNKS_PER_CONDITION = 4


@dataclass(frozen=True)
class DelimitedPiece(TextPiece):
    dialect: Dialect

    @classmethod
    def of(cls, dialect: Dialect) -> Self:
        size = int(dialect.data.file.text_bytes / dialect.bytes_per_item) + 1
        return cls(dialect.layout, pa.string(), size, dialect.data, dialect)

    @property
    def _may_repeat_header(self) -> bool:
        """Whether a row of the columns' names is a header, and no transaction."""
        is_data = self.dialect.header_is_data and self.layout.kind != "long"
        return bool(self.dialect.header) and not is_data

    def frames(self, max_items: int) -> Iterator[Frame]:
        width = self.dialect.width
        last = max((column for column in self.layout.columns if column < width), default=0)
        chunks = _CHUNKS_PER_CONDITION if self.layout.preparation.where else 1
        for rows in self._rows(chunks * min(CHUNK_BYTES, max_items), padded=False):
            if self._may_repeat_header:
                rows.refuse_other_header(self.dialect.header)
            rows.require_column(last)
            rows.refuse_cells_past(width)
            yield self._frame(rows)

    def _rows(self, chunk_bytes: int, *, padded: bool) -> Iterator[CellRows]:
        """Files that were joined end to end repeat their header, which is left out."""
        dialect = self.dialect
        for rows in tokenize(self.extent, dialect.sep, chunk_bytes, padded=padded):
            if self._may_repeat_header:
                rows = rows.without(dialect.header)
            if len(rows.starts):
                yield rows

    def _frame(self, rows: CellRows) -> Frame:
        layout = self.layout
        keys = [self._column(rows, key) for key in layout.line_keys]
        if layout.kind == "long" or max(layout.items) >= self.dialect.width:
            items = [self._column(rows, column) for column in layout.items]
        else:
            items = [rows.matrix(layout.items)]
        return self._frame_of(rows, keys, items)

    def _frame_of(self, rows: CellRows, keys: list[pa.Array], items: list[pa.Array]) -> Frame:
        layout, width = self.layout, self.dialect.width
        weights = None if layout.weight is None else self._column(rows, layout.weight)
        return Frame(len(rows.starts), keys, items, weights, rows.locate).consulting(
            layout, lambda at: rows.coded_column(at) if at < width else self._column(rows, at)
        )

    def _column(self, rows: CellRows, column: int) -> pa.Array:
        """From the file, or else from its Hive folders."""
        if column < self.dialect.width:
            return rows.column(column)
        return self.extent.file.constant(self.layout.names[column], len(rows.starts))
