"""Pieces of JSON Lines: an array of items on each line, or an object whose keys are columns.

A document that is one array of such rows is turned into those lines as it is read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Self

import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.core.labels.encoding import is_list, trimmed
from fimdist.errors import InputError
from fimdist.runtime.parallel import one_ahead
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.head import Head
from fimdist.sources.formats.text.json_array import as_lines
from fimdist.sources.formats.text.lines import Extent, TextPiece, decode
from fimdist.sources.hints import Hints
from fimdist.sources.infer import signs
from fimdist.sources.infer.columns import SAMPLE_ROWS, python_layout
from fimdist.sources.infer.layout import Layout
from fimdist.sources.infer.sample import fold
from fimdist.sources.prepare.frame import Frame, item_type, row_locator

_SUFFIXES = (".jsonl", ".ndjson", ".json")
# JSON spends more bytes on an item than delimited text does, and a call of its parser costs more.
_CHUNK_BYTES, _CHUNK_BYTES_PER_ITEM = 2 << 20, 2
_SAMPLE_BYTES = 1 << 16
_MAX_ROW_BYTES = 1_000_000  # Newer releases of Arrow cannot parse a longer row.
_SHAPES = (
    "A file holds an array or object on each line, or one array of them, as pandas writes with "
    'orient="records"'
)


def is_jsonl(head: Head) -> bool:
    if head.file.suffix in _SUFFIXES:
        return True
    first = next(filter(None, map(str.strip, head.lines)), "")
    try:
        return first.startswith(("[", "{")) and json.loads(first) is not None
    except (ValueError, RecursionError):
        return first.startswith(('["', '{"'))


def open_jsonl(head: Head, hints: Hints) -> "JsonPiece | None":
    """The first lines settle the columns and their types. None if there are no lines."""
    file, sample = head.file, {at: line for at, line in enumerate(head.lines) if line.strip()}
    rows = [_parse_line(line, f"{file.name}, line {at + 1}") for at, line in sample.items()]
    if not rows:
        return None
    text = "".join(head.lines).encode()
    return _piece(JsonPiece, head.extent_from(min(sample)), rows, text, hints)


def open_json_array(file: File, hints: Hints) -> "JsonPiece | None":
    """None if the array is empty."""
    extent = Extent.whole(file, hints.encoding)
    with closing(as_lines(extent, _SAMPLE_BYTES)) as chunks:
        _, text = next(chunks, (0, b""))
    lines = enumerate(filter(str.strip, decode(text, extent, 0).split("\n")), 1)
    rows = [_parse_line(line, f"{file.name}, row {number}") for number, line in lines]
    return _piece(JsonArrayPiece, extent, rows, text, hints) if rows else None


def _piece(
    kind_of_piece: type["JsonPiece"], extent: Extent, rows: list, text: bytes, hints: Hints
) -> "JsonPiece":
    """`rows` are the first of the extent, and `text` their lines."""
    file = extent.file
    if hints.item is None and hints.layout is None:
        _refuse_other_shapes(file, rows)
    records = [row if isinstance(row, dict) else {"items": row} for row in rows]
    layout, schema = _columns(file, records, hints)
    commas = 0 if layout.kind == "long" else text.count(b",")
    size = file.text_bytes * (len(rows) + commas) // len(text)
    kind = item_type(layout, schema.types)
    if not layout.open_ended:
        schema = pa.schema(map(schema.field, layout.columns))
    return kind_of_piece(layout, kind, size, extent, schema, isinstance(rows[0], list))


def _refuse_other_shapes(file: File, rows: list) -> None:
    if len(rows) == 1 and isinstance(rows[0], dict):
        nested = [value for value in rows[0].values() if isinstance(value, list | dict)]
        if len(nested) > 1 or any(isinstance(part, list | dict) for part in chain(*nested)):
            raise InputError(f"{file.name} is one object that holds all the data. {_SHAPES}")
    cells = [list(map(str, row)) for row in rows[:SAMPLE_ROWS] if row and isinstance(row, list)]
    if signs.are_even(cells) and len(cells[0]) > 2 and all(map(signs.is_flag, chain(*cells))):
        sign = "be flags"
    elif signs.start_with_codes(cells) or signs.start_with_ids(cells, sure=True):
        sign = "start with ids"
    elif cells and signs.is_header(cells[0], cells[1:]):
        sign = "start with a header"
    else:
        return
    raise InputError(
        f"{file.name}: its arrays seem to {sign}; save the rows as objects, or as CSV. Only if "
        'all are items, pass layout="baskets"'
    )


def _columns(file: File, records: list[dict], hints: Hints) -> tuple[Layout, pa.Schema]:
    names = dict.fromkeys(chain.from_iterable(records))
    values = {name: [record.get(name) for record in records] for name in names}
    values |= {name: [value] for name, value in file.constants.items() if name not in values}
    layout, arrays = python_layout(file.name, values, hints)
    kinds = [_settled(array.type) for array in arrays]
    for column in _quantities(layout, arrays, hints):
        if kinds[column] == pa.int64():  # It may hold 1.5 later.
            kinds[column] = pa.float64()
    return layout, pa.schema(zip(values, kinds, strict=True))


def _quantities(layout: Layout, arrays: list[pa.Array], hints: Hints) -> list[int]:
    """The columns whose numbers are computed with. Long ones are ids, which must stay exact."""
    preparation, binned = layout.preparation, {fold(column) for column, _ in hints.bins}
    labels = {*layout.line_keys, *preparation.groups, *layout.items}
    small = (
        column
        for column in set(preparation.consulted) - labels
        if arrays[column].type == pa.int64() and abs(to_numpy(arrays[column])).max() < 2**31
    )
    items = (c for c in layout.items if layout.kind == "onehot" or fold(layout.names[c]) in binned)
    return [*layout.weights, *small, *items]


@dataclass(frozen=True)
class JsonPiece(TextPiece):
    schema: pa.Schema
    bare: bool  # the lines are arrays, not objects

    def frames(self, max_items: int) -> Iterator[Frame]:
        names = self.layout.names_of(self.layout.columns)
        size = min(_CHUNK_BYTES, _CHUNK_BYTES_PER_ITEM * max_items)
        for position, text in self._chunks(size):
            try:
                table = self._parse(text)
            except pa.ArrowInvalid as error:
                raise self._fault(position, text, error) from None
            columns = [self._column(table, name) for name in names]
            yield Frame.of(self.layout, columns, partial(self._locate, position, text))

    def _chunks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, not all blank, with their positions."""
        with self.extent.lines(size) as lines:
            while text := bytes(lines.peek()):
                if not text.isspace():
                    yield lines.position, text
                lines.advance(len(text))

    def _column(self, table: pa.Table, name: str) -> pa.Array:
        if name in self.extent.file.constants and table[name].null_count == len(table):
            return self.extent.file.constant(name, len(table))
        return trimmed(table[name].combine_chunks())

    def _parse(self, text: bytes) -> pa.Table:
        from pyarrow import json as arrow_json

        if self.bare:
            arrays = filter(None, map(bytes.strip, text.splitlines()))
            text = b'{"items":%b}' % b'}\n{"items":'.join(arrays)
        unexpected = "error" if self.layout.open_ended else "ignore"
        table = arrow_json.read_json(
            pa.BufferReader(text),
            arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            arrow_json.ParseOptions(self.schema, unexpected_field_behavior=unexpected),
        )
        table.validate(full=True)  # Older releases of pyarrow let bytes pass that are not UTF-8.
        return table

    def _locate(self, position: int, text: bytes, row: int) -> str:
        lines = _lines(position, text)
        return self.extent.locate(lines[min(row, len(lines) - 1)][0])

    def _fault(self, position: int, text: bytes, error: Exception) -> InputError:
        """Find the line that Arrow could not read."""
        lines = list(enumerate(_lines(position, text)))
        while len(lines) > 1:
            half = lines[: len(lines) // 2]
            try:
                self._parse(b"".join(line for _, (_, line) in half))
                lines = lines[len(half) :]
            except pa.ArrowInvalid:
                lines = half
        row, (start, line) = lines[0]
        where = self._locate(position, text, row)
        _parse_line(decode(line, self.extent, start), where)
        if len(line) >= _MAX_ROW_BYTES:
            return InputError(f"{where}: a row of JSON may have at most {_MAX_ROW_BYTES:,} bytes")
        cause = str(error).removeprefix("JSON parse error: ").partition(" in row ")[0]
        return InputError(f"{where}: mixed types or keys, unlike the first lines ({cause})")


class JsonArrayPiece(JsonPiece):
    """Its positions count rows, not bytes."""

    def split(self, count: int) -> Sequence[Self]:
        return [self]

    def _chunks(self, size: int) -> Iterator[tuple[int, bytes]]:
        return one_ahead(as_lines(self.extent, size))

    def _locate(self, position: int, text: bytes, row: int) -> str:
        return row_locator(self.extent.file.name, position)(row)


def _lines(position: int, text: bytes) -> list[tuple[int, bytes]]:
    lines = text.splitlines(keepends=True)
    starts = accumulate(map(len, lines), initial=position)
    return [(start, line) for start, line in zip(starts, lines, strict=False) if line.strip()]


def _parse_line(line: str, where: str) -> list | dict:
    try:
        if isinstance(value := json.loads(line, parse_constant=_refuse), list | dict):
            return value
        cause = f"found {value!r:.40}"
    except ValueError as error:
        cause = getattr(error, "msg", str(error))
    except RecursionError:
        cause = "it is nested too deeply"
    raise InputError(f"{where}: not a whole JSON array or object ({cause}). {_SHAPES}")


def _refuse(constant: str) -> None:
    """Python writes and reads NaN and Infinity, but Arrow does not."""
    raise ValueError(f"{constant} is not JSON; write null")


def _settled(kind: pa.DataType) -> pa.DataType:
    """Where the first lines show only nulls, text is the likeliest."""
    if is_list(kind):
        return pa.list_(_settled(kind.value_type))
    return pa.string() if pa.types.is_null(kind) else kind
