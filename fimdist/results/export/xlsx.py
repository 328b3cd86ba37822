"""A workbook for people: a sheet of rows, and one that says what was mined.

XlsxWriter makes all of it but the rows. It would take a Python call for each cell, so Arrow spells
out their XML a batch at a time, and that goes into the sheet as the file is copied.
"""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import string_offsets
from fimdist.core.extras import import_extra
from fimdist.errors import OptionError
from fimdist.results.about import statements
from fimdist.results.about.glossary import ResultColumn, columns_of
from fimdist.results.export.list_text import joined
from fimdist.store.contents import Contents

MOST_ROWS = 2**20 - 1  # of the format, less the header
_MOST_LETTERS = 32_767  # in a cell
_ROWS_SHEET = "xl/worksheets/sheet1.xml"
_NARROWEST, _WIDEST, _FILTER_BUTTON = 9, 60, 4  # in letters
_SAMPLED_ROWS = 200  # decide a column's width

_NUMBER_FORMATS = {
    "items": "@",
    "whole": "#,##0",
    "percent": "0.00%",
    "times": "0.00",
    "money": "#,##0.00",
    "number": "General",
}
_SMALL_SHARE, _SMALL_SHARE_FORMAT = 0.001, "0.0000%"
_NOT_XML = r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]"

LabelsAndNames = tuple[pa.Array, pa.Array]
SheetColumns = dict[ResultColumn, pa.Array]


def _require_few_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise OptionError(
            f"a workbook holds at most {MOST_ROWS:,} rows, and there are {rows:,}; keep fewer "
            'with a filter such as where="count >= 100", or write a .csv or .parquet file'
        )


def is_ours(stream: Any) -> bool:
    try:
        with ZipFile(stream) as workbook:
            return b"<dc:creator>fimdist<" in workbook.read("docProps/core.xml")
    except (BadZipFile, KeyError):
        return False


def write_workbook(
    stream: Any, contents: Contents, rows: int, batches: Iterable[pa.RecordBatch]
) -> None:
    """Write at least one batch, of `rows` rows in all."""
    catalog = contents.catalog
    names = None if catalog.names is None else (catalog.labels, catalog.names)
    _require_few_rows(rows)
    own_columns = contents.form().schema().names
    readable = (_for_people(batch, own_columns, names) for batch in batches)
    first = next(readable)
    with (
        ZipFile(_without_rows(contents, rows, first)) as template,
        ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as workbook,
    ):
        for name in template.namelist():
            content = template.read(name)
            with workbook.open(name, "w") as member:
                is_rows = name == _ROWS_SHEET
                member.writelines(
                    _sheet(content, rows, chain([first], readable)) if is_rows else [content]
                )


def _for_people(
    batch: pa.RecordBatch, own: list[str], names: LabelsAndNames | None
) -> SheetColumns:
    """Columns of text and of numbers, with the names of items beside their codes."""
    cells = {}
    keys = [ResultColumn(n, n, "", "number", True) for n in batch.schema.names if n not in own]
    for column in keys + columns_of(own):
        values = batch[column.name]
        if pa.types.is_list(values.type):
            cells[column] = joined(values)
            if names:
                named = column._replace(title=f"{column.title}, by name", meaning="the same items")
                cells[named] = joined(values, names)
        elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            cells[column] = values
        else:
            cells[column._replace(style="items")] = values.cast(pa.string())
    return cells


def _is_group_column(column: ResultColumn) -> bool:
    return not column.meaning  # Only those are named by the user.


def _without_rows(contents: Contents, rows: int, first: SheetColumns) -> io.BytesIO:
    xlsxwriter = import_extra("xlsxwriter", "xlsx", "writing a workbook")
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        # With a fixed date, the same result gives the same bytes.
        book.set_properties({"author": "fimdist", "created": datetime(2000, 1, 1)})
        bold = book.add_format({"bold": True, "bottom": 1})
        sheet = book.add_worksheet(contents.kind.title())
        for at, (column, values) in enumerate(first.items()):
            style = book.add_format({"num_format": _number_format(column, values)})
            sheet.set_column(at, at, _width(column.title, values), style)
            sheet.write_string(0, at, column.title, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows, len(first) - 1)

        about = book.add_worksheet("About")
        about.set_column(0, 0, 2 * _WIDEST, book.add_format({"text_wrap": True}))
        meanings = [f"{c.title} ({c.name}): {c.meaning}" for c in first if c.meaning]
        group_by = [column.name for column in first if _is_group_column(column)]
        facts = map(str, [statements.origin(contents), *statements.conditions(contents, group_by)])
        headings = "What was mined", "What the columns mean"
        for row, line in enumerate([headings[0], *facts, "", headings[1], *meanings]):
            about.write_string(row, 0, line, bold if line in headings else None)
    return file


def _number_format(column: ResultColumn, values: pa.Array) -> str:
    if column.style == "percent" and (pc.min(pc.abs(values)).as_py() or 1) < _SMALL_SHARE:
        return _SMALL_SHARE_FORMAT
    return _NUMBER_FORMATS[column.style]


def _width(title: str, values: pa.Array) -> int:
    is_text = values.type == pa.string()
    longest = pc.max(pc.utf8_length(values[:_SAMPLED_ROWS])).as_py() if is_text else None
    return max(_NARROWEST, len(title) + _FILTER_BUTTON, min((longest or 0) + 2, _WIDEST))


def _sheet(empty: bytes, rows: int, batches: Iterable[SheetColumns]) -> Iterator[Any]:
    """The XML of a sheet that has only its header, with the rows put in."""
    styles = [
        style.decode()
        for first, last, style in re.findall(
            rb'<col min="(\d+)" max="(\d+)".*? style="(\d+)"', empty
        )
        for _ in range(int(first), int(last) + 1)
    ]
    # Readers that stream a sheet trust its stated size.
    empty = re.sub(rb'(<dimension ref="A1:[A-Z]+)1"', rb'\g<1>%d"' % (rows + 1), empty)
    before, end, after = empty.partition(b"</sheetData>")
    yield before
    done = 1
    for columns in batches:
        cells = [*map(_cells, columns.values(), styles)]
        numbers = pa.array(np.arange(done + 1, (done := done + len(cells[0])) + 1)).cast(
            pa.string()
        )
        lines = pc.binary_join_element_wise('<row r="', numbers, '">', *cells, "</row>", "")
        if len(lines):
            yield lines.buffers()[2][: string_offsets(lines)[-1]]
    yield end + after


def _cells(column: pa.Array, style: str) -> pa.Array:
    """An inline string is never taken for a formula, a number or a date."""

    def between(opening: str, texts: pa.Array, closing: str) -> pa.Array:
        return pc.binary_join_element_wise(f'<c s="{style}"{opening}', texts, f"{closing}</c>", "")

    def as_text(texts: pa.Array) -> pa.Array:
        return between(' t="inlineStr"><is><t xml:space="preserve">', _escaped(texts), "</t></is>")

    texts = column.cast(pa.string())
    cells = as_text(texts) if column.type == pa.string() else between("><v>", texts, "</v>")
    if pa.types.is_floating(column.type) and (infinite := pc.is_inf(column)).true_count:
        cells = pc.if_else(infinite, as_text(pa.array(["∞"]))[0], cells)
    return cells.fill_null("<c/>")


def _escaped(texts: pa.Array) -> pa.Array:
    if (pc.max(pc.utf8_length(texts)).as_py() or 0) > _MOST_LETTERS:
        raise OptionError(
            f"a workbook's cell holds at most {_MOST_LETTERS:,} characters, and a row here has "
            "more; keep shorter rows with max_length=..., or write a .csv or .parquet file"
        )
    for letter, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        texts = pc.replace_substring(texts, letter, entity)
    # The format writes a control character as _x0001_, so text that looks so is escaped in turn.
    if pc.match_substring(texts, "_x").true_count:
        texts = pc.replace_substring_regex(texts, "_(x[0-9A-Fa-f]{4}_)", r"_x005F_\1")
    if pc.match_substring_regex(texts, _NOT_XML).true_count:
        for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF):
            texts = pc.replace_substring(texts, chr(code), f"_x{code:04X}_")
    return texts
