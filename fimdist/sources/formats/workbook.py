"""A sheet of an Excel or OpenDocument workbook, rewritten as the CSV that it would save."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from fimdist.core.extras import import_extra
from fimdist.errors import InputError
from fimdist.sources.formats.file import File, copy_to_file
from fimdist.sources.infer.layout import Layout

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ROWS_PER_WRITE = 250  # few enough lists at a time to leave the garbage collector idle


class Sheet(NamedTuple):
    csv: File
    # By column of the CSV, the first cell whose formula was saved without its value.
    formulas: dict[int, str]

    def refuse_formulas(self, layout: Layout | None) -> None:
        """They do no harm in a column that is not read."""
        for column, cell in self.formulas.items():
            if layout is None or _is_read(column, layout):
                raise InputError(
                    f"{self.csv.name}: the formula in cell {cell} was saved without its value; "
                    "open the workbook in Excel or LibreOffice, recalculate it, and save it again"
                )


def _is_read(column: int, layout: Layout) -> bool:
    if 0 <= column < len(layout.names) and layout.items:
        return column in layout.columns
    return layout.open_ended and column not in layout.keys


def read_sheet(file: File) -> Sheet:
    from fimdist.sources.formats.formulas import formulas_without_value

    calamine = import_extra("python_calamine", "xlsx", "reading a workbook")
    with file.reading(), file.open_raw() as raw:
        content = io.BytesIO(raw.read())
    try:
        sheet = _choose(calamine.CalamineWorkbook.from_filelike(content), file)
        with file.reading():
            found = formulas_without_value(content, file.suffix, sheet.name)
        first = sheet.start[1] if sheet.start else 0
        formulas = {column - first: cell for column, cell in found.items()}
        return Sheet(copy_to_file(_as_csv(sheet), file.name, ".csv"), formulas)
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {file.name} as a workbook: {error}") from None


def _choose(book: Any, file: File) -> Any:
    """The sheet that was named, or else the only one with a table; notes have one column."""
    names = book.sheet_names
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if file.sheet is None and len(names) > 1:
        widths = {name: load(name).width for name in names}
        names = [n for n in names if widths[n] > 1] or [n for n in names if widths[n]] or names[:1]
    elif file.sheet in names:
        names = [file.sheet]
    elif file.sheet is not None:
        raise InputError(f"{file.name}: no such sheet; there are {', '.join(map(repr, names))}")
    if len(names) > 1:
        raise InputError(
            f"{file.name} has several sheets with data, {', '.join(map(repr, names))}; "
            f"name each one to read, as in '{file.name}#{names[0]}'"
        )
    return load(names[0])


def _as_csv(sheet: Any) -> Iterator[bytes]:
    rows = sheet.iter_rows() if sheet.width else iter(())
    while some := list(islice(rows, _ROWS_PER_WRITE)):
        text = io.StringIO()
        csv.writer(text).writerows(map(_as_shown, row) for row in some)
        yield text.getvalue().encode()


def _as_shown(cell: Any) -> Any:
    """A workbook keeps every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
