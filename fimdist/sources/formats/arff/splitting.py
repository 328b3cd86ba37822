"""Arrow's string functions split rows into cells, and each distinct cell is interpreted once."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, to_mask, to_numpy
from fimdist.core.labels.encoding import encode
from fimdist.errors import InputError
from fimdist.sources.formats.arff.header import QUOTED, Attribute, unquoted
from fimdist.sources.formats.text.lines import Extent, decode

# Stands for the commas between cells, where quoted cells may hold commas too.
_SEPARATOR = "\n"


class Cells(NamedTuple):
    """Cell c lies in rows[c], and is the distinct cell codes[c]: a column and a value."""

    rows: np.ndarray
    codes: np.ndarray
    columns: np.ndarray
    values: list[str]  # empty for a missing value
    height: int  # how many rows
    locate: Callable[[int], str]  # names the line of a row


def split_cells(text: bytes, position: int, extent: Extent, attributes: list[Attribute]) -> Cells:
    """The cells of some whole lines, checked against the attributes."""
    import pyarrow.compute as pc

    whole = from_strings([decode(text, extent, position).replace("\r\n", "\n").replace("\r", "\n")])
    lines, comma = pc.split_pattern(whole, "\n").flatten(), ","
    if b"%" in text:
        lines = pc.replace_substring_regex(lines, rf"""^((?:{QUOTED}|[^'"%])*)%.*""", r"\1")
    lines = pc.utf8_trim_whitespace(lines)
    numbers = np.flatnonzero(to_numpy(pc.binary_length(lines)))
    lines = lines.take(from_numpy(numbers))
    locate = partial(_locate, extent, position, text, numbers)
    sparse = to_mask(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}")))
    if sparse.any():
        lines = pc.if_else(from_numpy(sparse), pc.utf8_slice_codeunits(lines, 1, -1), lines)
    if any(found in text for found in (b"'", b'"')) and _has_quoted_comma(lines):
        comma = _SEPARATOR
        lines = pc.replace_substring_regex(lines, rf"({QUOTED})\s*(?:,|$)|,", rf"\1{comma}")
        lines = pc.utf8_rtrim(lines, comma)
    lists = pc.split_pattern(lines, comma)
    offsets = to_numpy(lists.offsets)
    widths = np.diff(offsets)
    if (odd := ~sparse & (widths != len(attributes))).any():
        raise InputError(
            f"{locate(int(odd.argmax()))}: the row has {widths[odd.argmax()]} values between "
            f"commas, but there are {len(attributes)} attributes"
        )
    rows = np.repeat(np.arange(len(widths)), widths)
    # A dense cell's column is its place in the row. A sparse cell starts with its own.
    places = np.where(sparse[rows], len(attributes), np.arange(len(rows)) - offsets[rows])
    texts = lists.flatten().dictionary_encode()
    pairs = to_numpy(texts.indices) * np.int64(len(attributes) + 1) + places
    pair_codes, distinct, _ = encode(from_numpy(pairs))
    used = np.bincount(pair_codes, minlength=len(distinct)) > 0
    spelled, columns = np.divmod(to_numpy(distinct)[used], len(attributes) + 1)
    codes = (np.cumsum(used, dtype=np.int32) - 1)[pair_codes]
    values = texts.dictionary.take(from_numpy(spelled)).to_pylist()
    declared: dict[int, set[str]] = {}
    for code, (at, cell) in enumerate(zip(columns.tolist(), values, strict=True)):
        try:
            columns[code], values[code] = _interpret(cell, at, attributes, declared)
        except ValueError as error:
            raise InputError(f"{locate(int(rows[(codes == code).argmax()]))}: {error}") from None
    return Cells(rows, codes, columns, values, len(numbers), locate)


def _has_quoted_comma(lines: pa.Array) -> bool:
    import pyarrow.compute as pc

    plain = r"""^(?:[^'"\\]|'[^',\\]*'|"[^",\\]*")*$"""
    return not to_mask(pc.match_substring_regex(lines, plain)).all()


def _interpret(
    cell: str, at: int, attributes: list[Attribute], declared: dict[int, set[str]]
) -> tuple[int, str]:
    """The column and the value. In a sparse row, `at` is the number of attributes."""
    if at == len(attributes):
        if not cell.strip():  # the row {}
            return -1, ""
        found = re.fullmatch(r"\s*([0-9]+)\s+([^{}]+|\s*['\"].*)", cell)
        if not found or int(found[1]) >= len(attributes):
            raise ValueError(f"{cell[:40]!r} is not an attribute's number from 0 and its value")
        at, cell = int(found[1]), found[2]
    attribute, value = attributes[at], unquoted(cell)
    if attribute.kind == "nominal" and value:
        if at not in declared:
            declared[at] = set(attribute.values)
        if value not in declared[at]:
            raise ValueError(f"the attribute {attribute.name!r} declares no value {value[:40]!r}")
    return at, value


def column_of(cells: Cells, at: int, default: str) -> pa.Array:
    codes = np.full(cells.height, len(cells.values), np.int32)
    stated = (cells.columns == at)[cells.codes]
    codes[cells.rows[stated]] = cells.codes[stated]
    distinct, places = np.unique(codes, return_inverse=True)
    values = [cells.values[c] if c < len(cells.values) else default for c in distinct.tolist()]
    return from_strings(values).take(from_numpy(places))


def with_defaults(cells: Cells, implied: list[int], columns: list[Attribute]) -> Cells:
    """With a cell for each `implied` column that a row leaves out."""
    places = np.full(len(columns) + 1, len(implied))
    places[implied] = np.arange(len(implied))
    missing = np.ones((cells.height, len(implied) + 1), bool)
    missing[cells.rows, places[cells.columns][cells.codes]] = False
    rows, which = np.nonzero(missing[:, :-1])
    before = np.searchsorted(cells.rows, rows)
    return cells._replace(
        rows=np.insert(cells.rows, before, rows),
        codes=np.insert(cells.codes, before, len(cells.values) + which),
        columns=np.append(cells.columns, implied).astype(np.int64),
        values=cells.values + [columns[at].default for at in implied],
    )


def _locate(extent: Extent, position: int, text: bytes, lines: np.ndarray, row: int) -> str:
    return extent.locate(position + sum(map(len, text.splitlines(keepends=True)[: lines[row]])))
