"""Pieces of ARFF files. A flag gives its name as an item, and other attributes name=value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings
from fimdist.errors import InputError
from fimdist.sources.formats.arff.header import Attribute, read_header
from fimdist.sources.formats.arff.splitting import Cells, column_of, split_cells, with_defaults
from fimdist.sources.formats.text.head import Head
from fimdist.sources.formats.text.lines import CHUNK_BYTES, TextPiece
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import typed_layout
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.quantities import to_quantities

_SAMPLE_BYTES = 1 << 16


def open_arff(head: Head, hints: Hints) -> "ArffPiece | None":
    """None if it has no rows. Unless a layout is stated, each attribute's type gives its own."""
    file = head.file
    attributes, data = read_header(head.whole)
    with data.lines(_SAMPLE_BYTES) as lines:
        while (text := bytes(lines.peek())) and not re.search(rb"(?m)^\s*[^\s%]", text):
            lines.advance(len(text))
    if not text:
        return None
    first = split_cells(text, lines.position, data, attributes)
    declared = {attribute.name for attribute in attributes}
    constants = [Attribute(k, "text", (v,)) for k, v in file.constants.items() if k not in declared]
    columns = [*attributes, *constants]
    schema = pa.schema((column.name, pa.string()) for column in columns)

    def sample() -> list[pa.Array]:
        return [column_of(first, at, column.default) for at, column in enumerate(columns)]

    layout = typed_layout(file.name, schema, sample, hints._replace(layout=hints.layout or "table"))
    flags = set(layout.items if hints.layout == "onehot" else ())
    if hints.layout is None:
        flags = {c for c in layout.items if columns[c].is_flag or columns[c].kind == "numeric"}
        _refuse_numbers(file.name, first, columns, flags)
        layout = layout._replace(kind="onehot" if len(flags) == len(layout.items) else "table")
    size = file.text_bytes * len(first.rows) // len(text) + 1
    is_sparse = len(first.rows) < first.height * len(attributes)
    return ArffPiece(layout, pa.string(), size, data, columns, len(attributes), flags, is_sparse)


def _refuse_numbers(name: str, first: Cells, columns: list[Attribute], flags: set[int]) -> None:
    for at, value in zip(first.columns.tolist(), first.values, strict=True):
        if at in flags and columns[at].kind == "numeric" and value not in ("", "0", "1"):
            raise InputError(
                f"{name}: the attribute {columns[at].name!r} holds numbers such as {value}; pass "
                'layout="onehot" if they are quantities, or layout="table" for an item for each '
                "value, with bins=... or ignore=... for measurements"
            )


@dataclass(frozen=True)
class ArffPiece(TextPiece):
    columns: list[Attribute]  # the file's attributes, and then its Hive folders
    width: int  # how many are the file's
    flags: set[int]  # the columns that give their name as an item, not name=value
    is_sparse: bool

    def frames(self, max_items: int) -> Iterator[Frame]:
        layout = self.layout
        implied = [] if layout.kind == "long" else self._implied()
        # A short sparse row may imply an item for each of many attributes.
        size = max_items // (1 + len(implied) * self.is_sparse) + 1
        with self.extent.lines(min(CHUNK_BYTES, size)) as lines:
            while text := bytes(lines.peek()):
                cells = split_cells(text, lines.position, self.extent, self.columns[: self.width])
                if cells.height:
                    yield self._frame(cells, implied)
                lines.advance(len(text))

    def _frame(self, cells: Cells, implied: list[int]) -> Frame:
        layout = self.layout

        def column(at: int) -> pa.Array:
            return column_of(cells, at, self.columns[at].default)

        if layout.kind == "long" or (layout.kind == "table" and not self.flags):
            return Frame.of(layout, list(map(column, layout.columns)), cells.locate)
        baskets = self._baskets(with_defaults(cells, implied, self.columns))
        weights = None if layout.weight is None else column(layout.weight)
        return Frame(cells.height, [], [baskets], weights, cells.locate).consulting(layout, column)

    def _implied(self) -> list[int]:
        """The columns that give an item even where a row leaves them out."""
        items = self.layout.items
        quantities = to_quantities(from_strings([self.columns[at].default for at in items]))
        given = zip(items, quantities.tolist(), strict=True)
        return [at for at, n in given if (n != 0 if at in self.flags else self.columns[at].default)]

    def _baskets(self, cells: Cells) -> pa.Array:
        """A list of labels for each row."""
        items, labels = set(self.layout.items), []
        quantities = to_quantities(from_strings(cells.values)).tolist()
        for code, (at, value) in enumerate(zip(cells.columns.tolist(), cells.values, strict=True)):
            name = self.columns[at].name
            if at not in items or not value:
                labels.append("")
            elif at not in self.flags:
                labels.append(value if self.layout.kind == "baskets" else f"{name}={value}")
            elif quantities[code] >= 0:
                labels.append(name if quantities[code] else "")
            else:
                where = cells.locate(int(cells.rows[(cells.codes == code).argmax()]))
                raise InputError(f"{where}: {name!r} is {value!r}, which is no flag or quantity")
        kept = np.array(list(map(bool, labels)), bool)[cells.codes]
        offsets = np.searchsorted(cells.rows[kept], np.arange(cells.height + 1))
        values = pa.DictionaryArray.from_arrays(from_numpy(cells.codes[kept]), from_strings(labels))
        return pa.LargeListArray.from_arrays(from_numpy(offsets), values)
