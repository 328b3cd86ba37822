"""Pieces of delimited text with columns: order lines, one-hot tables and categories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from fimdist.sources.formats.text.cells import Rows
from fimdist.sources.formats.text.lines import CHUNK_BYTES, TextPiece
from fimdist.sources.formats.text.tokenizer import tokenize
from fimdist.sources.infer.sniffer import Dialect
from fimdist.sources.prepare.frame import Frame


@dataclass(frozen=True)
class DelimitedPiece(TextPiece):
    dialect: Dialect

    @classmethod
    def of(cls, dialect: Dialect) -> Self:
        size = int(dialect.data.file.text_bytes / dialect.bytes_per_item) + 1
        return cls(dialect.layout, pa.string(), size, dialect.data, dialect)

    def frames(self, max_items: int) -> Iterator[Frame]:
        layout, dialect = self.layout, self.dialect
        written = [column for column in layout.columns if column < dialect.width]
        # Files that were joined end to end repeat their header. One cell could as well be data.
        may_repeat_header = dialect.header and len(written) > 1 and layout.kind != "onehot"
        for rows in tokenize(self.extent, dialect.sep, min(CHUNK_BYTES, max_items), padded=False):
            rows.require_column(max(written, default=0))
            rows.refuse_cells_past(dialect.width)
            if may_repeat_header:
                rows = rows.without({column: layout.names[column] for column in written})
            if len(rows.starts):
                yield self._frame(rows)

    def _frame(self, rows: Rows) -> Frame:
        layout = self.layout
        keys = [self._column(rows, key) for key in layout.line_keys]
        if layout.kind == "long" or max(layout.items) >= self.dialect.width:
            items = [self._column(rows, column) for column in layout.items]
        else:
            items = [rows.matrix(layout.items)]
        weights = None if layout.weight is None else self._column(rows, layout.weight)
        return Frame(len(rows.starts), keys, items, weights, rows.locate)

    def _column(self, rows: Rows, column: int) -> pa.Array:
        """From the file, or else from its Hive folders."""
        if column < self.dialect.width:
            return rows.column(column)
        return self.extent.file.constant(self.layout.names[column], len(rows.starts))
