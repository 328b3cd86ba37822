"""A chunk of delimited text, split into rows of cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings, to_mask, to_numpy
from fimdist.core.coded import distinct
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.core.labels.encoding import trimmed
from fimdist.core.labels.interner import Interner, Spans
from fimdist.errors import InputError
from fimdist.sources.formats.text.lines import Extent

_LOWER_CASE = 0x20  # the bit that ASCII's small letters have
_MOST_NAMES = 50  # of a header, to look for further down; each takes a pass over some rows


class CellRows(NamedTuple):
    """Row r has the cells from offsets[r] to offsets[r + 1]. Valid until the next rows are read."""

    cells: Spans
    offsets: Int64s
    starts: UInt32s  # of each row, in bytes after `position`
    extent: Extent
    position: int
    ascii: bool

    def locate(self, row: int) -> str:
        return self.extent.locate(self.position + int(self.starts[row]))

    def column(self, column: int) -> pa.Array:
        return self._trimmed(self.cells.select(self.offsets[:-1] + column).strings())

    def matrix(self, columns: list[int]) -> pa.Array:
        """The cells of the columns, row after row, with each distinct one stored once."""
        cells = self.cells
        if len(cells.starts) > len(self.starts) * len(columns):
            cells = cells.select(np.add.outer(self.offsets[:-1], columns).ravel())
        return self._coded(cells)

    def coded_column(self, column: int) -> pa.Array:
        """With each distinct cell stored once. It is empty in a row that ends before it."""
        places = self.offsets[:-1] + column
        if (present := places < self.offsets[1:]).all():
            return self._coded(self.cells.select(places))
        cells = self.cells.select(np.where(present, places, 0))
        ends = np.where(present, cells.ends, cells.starts)
        return self._coded(cells._replace(ends=ends))

    def _coded(self, cells: Spans) -> pa.Array:
        interner = Interner()
        codes = from_numpy(interner.add(cells))
        return pa.DictionaryArray.from_arrays(codes, self._trimmed(interner.strings()), safe=False)

    def require_column(self, column: int) -> None:
        if (short := np.diff(self.offsets) <= column).any():
            where = self.locate(int(short.argmax()))
            raise InputError(f"{where}: the row ends before column {column + 1}")

    def refuse_cells_past(self, width: int) -> None:
        """Empty cells there do no harm."""
        widths = np.diff(self.offsets)
        if widths.max() <= width:
            return
        filled = np.concatenate([[0], np.cumsum(self.cells.starts != self.cells.ends)])
        beyond = filled[self.offsets[1:]] > filled[self.offsets[:-1] + np.minimum(widths, width)]
        if beyond.any():
            raise InputError(
                f"{self.locate(int(beyond.argmax()))}: the row has more than the table's {width} "
                "columns; a cell that holds the separator needs quotes around it"
            )

    def without(self, header: list[str]) -> "CellRows":
        """Less the rows that repeat the header, in upper or lower case."""
        names, widths = [name.encode() for name in header], np.diff(self.offsets)
        while not names[-1]:
            names.pop()
        repeats = np.flatnonzero(widths >= len(names))
        for column, name in enumerate(names):
            if not len(repeats := self._holding(repeats, column, name)):
                return self
        kept = np.ones(len(widths), bool)
        kept[repeats] = False
        return self._where(kept)

    def refuse_other_header(self, header: list[str]) -> None:
        """A file that was joined on may have other columns, or the same in another order.

        Its header starts with one of the names, and most of its cells are such names, each once.
        """
        names = [name for name in header if name]
        is_initial = np.zeros(256, bool)
        is_initial[[name.encode()[0] | _LOWER_CASE for name in names]] = True
        firsts = self.cells.text[self.cells.starts[self.offsets[:-1]]]
        alike = np.flatnonzero(is_initial[firsts | _LOWER_CASE])
        starts_with_name = np.zeros(len(firsts), bool)
        for name in names[: _MOST_NAMES if len(alike) else 0]:
            starts_with_name[self._holding(alike, 0, name.encode())] = True
        if not starts_with_name.any():
            return
        rows = self._where(starts_with_name)
        cells = pc.utf8_lower(rows.cells.strings())
        found = pc.index_in(cells, pc.utf8_lower(from_strings(names)))
        row_of = np.repeat(np.arange(len(rows.starts)), np.diff(rows.offsets))
        pairs = distinct((row_of * len(names) + to_numpy(found))[to_mask(found.is_valid())])
        named = np.bincount(pairs // len(names), minlength=len(rows.starts))
        filled = np.bincount(row_of, rows.cells.starts != rows.cells.ends)
        if (is_header := (named > 1) & (2 * named > filled)).any():
            raise InputError(
                f"{rows.locate(int(is_header.argmax()))}: a header with other columns, or in "
                "another order; name the files that were joined here one by one, or with a glob"
            )

    def _where(self, kept: np.ndarray) -> "CellRows":
        widths = np.diff(self.offsets)
        return self._replace(
            cells=self.cells.select(np.repeat(kept, widths)),
            offsets=np.concatenate([[0], np.cumsum(widths[kept])]),
            starts=self.starts[kept],
        )

    def _holding(self, rows: np.ndarray, column: int, name: bytes) -> np.ndarray:
        """Those of the rows that have the name in this column, in upper or lower case."""
        cells = self.cells.select(self.offsets[rows] + column)
        alike = cells.ends - cells.starts == len(name)
        rows, starts = rows[alike], cells.starts[alike]
        for at, byte in enumerate(name if len(rows) else b""):
            alike = cells.text[starts + at] | _LOWER_CASE == byte | _LOWER_CASE
            rows, starts = rows[alike], starts[alike]
        return rows

    def _trimmed(self, strings: pa.Array) -> pa.Array:
        """The tokenizer knows only ASCII's white space."""
        return strings if self.ascii else trimmed(strings)
