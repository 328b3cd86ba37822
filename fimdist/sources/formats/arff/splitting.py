"""Splits ARFF's rows into cells: `1,0,'a, b'` if dense, `{0 1, 2 'a, b'}` if sparse."""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstBytes, Int32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel, step

SPARSE, MALFORMED = -1, -2  # in place of a row's width
_TAB, _LF, _CR, _SPACE, _COMMENT, _COMMA, _ESCAPE = b"\t\n\r %,\\"
_QUOTE, _APOSTROPHE, _OPEN, _CLOSE, _ZERO, _NINE, _MISSING = b"\"'{}09?"


class Tokens(NamedTuple):
    """Cell c is text[starts[c]:ends[c]], with its quotes. Row r ends before cell row_ends[r]."""

    starts: UInt32s
    ends: UInt32s
    columns: Int32s
    row_ends: Int32s
    row_starts: UInt32s  # in the text
    widths: Int32s

    @classmethod
    def for_text(cls, size: int) -> "Tokens":
        """Room for the worst case; pages that are never touched take no memory."""
        kinds = np.uint32, np.uint32, np.int32, np.int32, np.uint32, np.int32
        return cls(*(np.empty(size, kind) for kind in kinds))  # type: ignore[arg-type]


@kernel
def split(text: ConstBytes, end: int, absent: ConstBytes, out: Tokens) -> tuple[int, int]:
    """Split text[:end], which ends a line, and return the numbers of rows and cells.

    Most cells of a dense row give no item. Where a column has a byte in `absent`, a cell that is
    just that byte, or a ?, is left out.
    """
    rows = cells = at = 0
    while at < end:
        at = _past_blanks(text, at)
        if not _ends_row(_at(text, at)):
            out.row_starts[rows] = at
            if _at(text, at) == _OPEN:
                at, cells, out.widths[rows] = _sparse_row(text, at, len(absent), out, cells)
            else:
                at, cells, out.widths[rows] = _dense_row(text, at, absent, out, cells)
            out.row_ends[rows] = cells
            rows += 1
        while _at(text, at) != _LF and _at(text, at) != _CR:
            at += 1
        at += 1
    return rows, cells


@step
def _dense_row(
    text: np.ndarray, at: int, absent: np.ndarray, out: Tokens, cells: int
) -> tuple[int, int, int]:
    column = 0
    while True:
        at = _past_blanks(text, at)
        byte, mark = _at(text, at), _at(absent, min(column, len(absent) - 1))
        if mark and byte in (mark, _MISSING) and _at(text, at + 1) == _COMMA:
            at += 1
        else:
            at, cells = _past_blanks(text, _cell(text, at, column, _TAB, out, cells)), cells + 1
        column += 1
        if _ends_row(_at(text, at)):
            return at, cells, column
        at += _at(text, at) == _COMMA  # Or else a tab has ended the cell.


@step
def _sparse_row(
    text: np.ndarray, at: int, width: int, out: Tokens, cells: int
) -> tuple[int, int, int]:
    at = _past_blanks(text, at + 1)
    while _at(text, at) != _CLOSE:
        column, first = 0, at
        while _ZERO <= _at(text, at) <= _NINE and column < width:
            column, at = 10 * column + _at(text, at) - _ZERO, at + 1
        value = _past_blanks(text, at)
        if at in (first, value) or column >= width:
            return at, cells, MALFORMED
        at, cells = _cell(text, value, column, _CLOSE, out, cells), cells + 1
        at = _past_blanks(text, at + (_at(text, at) == _COMMA))
    at = _past_blanks(text, at + 1)
    return at, cells, SPARSE if _ends_row(_at(text, at)) else MALFORMED


@inline
def _cell(text: np.ndarray, at: int, column: int, closer: int, out: Tokens, cell: int) -> int:
    """Note the cell that starts here, and return its end."""
    out.starts[unsigned(cell)], out.columns[unsigned(cell)], quote = at, column, _at(text, at)
    if quote in (_QUOTE, _APOSTROPHE):
        at += 1
        while _at(text, at) not in (quote, _LF, _CR):
            at += 1 + (_at(text, at) == _ESCAPE and _at(text, at + 1) >= _SPACE)
    while _at(text, at) not in (_COMMA, closer) and not _ends_row(_at(text, at)):
        at += 1
    out.ends[unsigned(cell)] = at
    return at


@inline
def _past_blanks(text: np.ndarray, at: int) -> int:
    while _at(text, at) == _SPACE or _at(text, at) == _TAB:
        at += 1
    return at


@inline
def _ends_row(byte: int) -> bool:
    return byte in (_LF, _CR, _COMMENT)


@inline
def _at(text: np.ndarray, position: int) -> int:
    return signed(text[unsigned(position)])
