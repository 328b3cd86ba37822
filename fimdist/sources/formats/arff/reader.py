"""Pieces of ARFF files. A flag gives its name as an item, and other attributes name=value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, string_offsets
from fimdist.errors import InputError
from fimdist.sources.formats.arff.attribute_values import AttributeValues, RowParser
from fimdist.sources.formats.arff.header import Attribute, read_header
from fimdist.sources.formats.text.head import Head
from fimdist.sources.formats.text.lines import CHUNK_BYTES, TextPiece
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import typed_layout
from fimdist.sources.infer.signs import is_flag
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.quantities import parse_sign, to_quantities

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
    first = RowParser(data, attributes).parse(text, lines.position)
    declared = {attribute.name for attribute in attributes}
    constants = [Attribute(k, "text", (v,)) for k, v in file.constants.items() if k not in declared]
    columns = [*attributes, *constants]
    schema = pa.schema((column.name, pa.string()) for column in columns)

    def sample() -> list[pa.Array]:
        return [first.column(at, column.default) for at, column in enumerate(columns)]

    layout = typed_layout(file.name, schema, sample, hints._replace(layout=hints.layout or "table"))
    flags = set(layout.items if hints.layout == "onehot" else ())
    if hints.layout is None:
        flags = {c for c in layout.items if columns[c].is_flag or columns[c].kind == "numeric"}
        _refuse_numbers(file.name, first, columns, flags)
        layout = layout._replace(kind="onehot" if len(flags) == len(layout.items) else "table")
    size = file.text_bytes * len(first.rows) // len(text) + 1
    is_sparse = bool(first.is_sparse.any())
    return ArffPiece(layout, pa.string(), size, data, columns, len(attributes), flags, is_sparse)


def _refuse_numbers(
    name: str, first: AttributeValues, columns: list[Attribute], flags: set[int]
) -> None:
    for at, value in zip(first.columns.tolist(), first.values.to_pylist(), strict=True):
        if at in flags and columns[at].kind == "numeric" and value and not is_flag(value):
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
        by_column = layout.kind == "long" or (layout.kind == "table" and not self.flags)
        absent = b"" if by_column else self._absent()
        parser = RowParser(self.extent, self.columns[: self.width], absent)
        items = _Items(self)
        # A short sparse row may imply an item for each of many attributes.
        size = max_items // (1 + len(items.implied) * self.is_sparse) + 1
        with self.extent.lines(min(CHUNK_BYTES, size)) as lines:
            while text := bytes(lines.peek()):
                if (cells := parser.parse(text, lines.position)).height:
                    yield self._frame(cells, None if by_column else items.baskets(cells))
                lines.advance(len(text))

    def _frame(self, cells: AttributeValues, baskets: pa.Array | None) -> Frame:
        layout = self.layout

        def column(at: int) -> pa.Array:
            return cells.column(at, self.columns[at].default)

        if baskets is None:
            return Frame.of(layout, list(map(column, layout.columns)), cells.locate)
        weights = None if layout.weight is None else column(layout.weight)
        return Frame(cells.height, [], [baskets], weights, cells.locate).consulting(layout, column)

    def _absent(self) -> bytes:
        """For each attribute that is read only for items, a one-byte value that gives none."""
        marks = bytearray(self.width)
        for at in set(self.layout.items) - set(self.layout.preparation.consulted):
            values = (self.columns[at].values or ("0",)) if at in self.flags else ()
            false = (v for v in values if len(v) == 1 and v.isascii() and parse_sign(v) == 0)
            if at < self.width:
                marks[at] = ord(next(false, "?"))
        return bytes(marks)


class _Items:
    """Turns the values of attributes into items."""

    def __init__(self, piece: ArffPiece) -> None:
        columns, every = piece.columns, np.arange(len(piece.columns))
        self._width, self._is_item = piece.width, np.isin(every, piece.layout.items)
        self._is_flag = np.isin(every, list(piece.flags))
        equals = "" if piece.layout.kind == "baskets" else "{}="
        starts = [
            c.name if flag else equals.format(c.name)
            for c, flag in zip(columns, self._is_flag, strict=True)
        ]
        self._starts = from_strings(starts)
        self._defaults = from_strings([column.default for column in columns])
        # The columns that give an item even where a row leaves them out.
        self.implied = np.flatnonzero(self._signs(every, self._defaults))

    def baskets(self, cells: AttributeValues) -> pa.Array:
        """A list of labels for each row."""
        import pyarrow.compute as pc

        cells = cells.with_defaults(self.implied, self._defaults, self._width)
        signs, nothing = self._signs(cells.columns, cells.values), from_strings([""])[0]
        starts = self._starts.take(from_numpy(cells.columns))
        if not (signs >= 0).all():
            code = int((signs >= 0).argmin())
            raise InputError(
                f"{cells.locate_pair(code)}: {starts[code].as_py()!r} is "
                f"{cells.values[code].as_py()!r}, which is no flag or quantity"
            )
        ends = pc.if_else(from_numpy(self._is_flag[cells.columns]), nothing, cells.values)
        labels = pc.binary_join_element_wise(starts, ends, nothing)
        kept = (signs > 0)[cells.codes]
        offsets = np.searchsorted(cells.rows[kept], np.arange(cells.height + 1))
        items = pa.DictionaryArray.from_arrays(from_numpy(cells.codes[kept]), labels)
        return pa.LargeListArray.from_arrays(from_numpy(offsets), items)

    def _signs(self, columns: np.ndarray, values: pa.Array) -> np.ndarray:
        """1 where a value gives an item, 0 where not, and else it is no flag or quantity."""
        is_filled = np.diff(string_offsets(values)) > 0
        signs = np.where(self._is_flag[columns], to_quantities(values), is_filled)
        return np.where(self._is_item[columns], signs, 0)
