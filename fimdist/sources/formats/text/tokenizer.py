"""Splits delimited text into rows and cells, by the rules of CSV.

Line ends are LF, CRLF or CR. Blanks around a cell do not belong to it. A quote counts only at the
start of a cell, and is doubled within it. A row without a filled cell is no row.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Bytes, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.core.jit.vectors import below, load, splat, trailing_zeros
from fimdist.core.labels.interner import PADDING, Spans
from fimdist.errors import InputError
from fimdist.sources.batch import MAX_BASKET, too_long
from fimdist.sources.formats.text.cells import CellRows
from fimdist.sources.formats.text.lines import MAX_QUOTED_BYTES, Extent, decode

_BLOCK = PADDING
_TAB, _LF, _CR, _CTRL_Z, _SPACE, _QUOTE = b'\t\n\r\x1a "'
_DONE, _OPEN_QUOTE, _TEXT_AFTER_QUOTE, _FULL = range(4)
# Files that were joined end to end have a byte-order mark each. It counts as blanks.
_LEADING_BOM = re.compile(rb"\xef\xbb\xbf(?<![^\r\n]...)", re.DOTALL)


class _CellBounds(NamedTuple):
    starts: UInt32s
    ends: UInt32s
    offsets: Int64s
    row_starts: UInt32s


def tokenize(extent: Extent, sep: str, chunk_bytes: int, *, padded: bool) -> Iterator[CellRows]:
    """The rows, a chunk at a time. With `padded`, empty cells at the end of a row are left out.

    A space as `sep` stands for any run of spaces and tabs.
    """
    text = np.empty(0, np.uint8)
    with extent.lines(chunk_bytes) as lines:
        while end := len(chunk := lines.peek()):
            if len(text) < 2 * (end + 2 * _BLOCK):
                text, output = _allocate(end + end // 4)
            text[:end] = np.frombuffer(chunk, np.uint8)
            is_ascii = text[:end].max() < 128
            if not is_ascii and "\ufeff" in decode(chunk, extent, lines.position, "utf-8"):
                text[:end] = np.frombuffer(_LEADING_BOM.sub(b"   ", chunk), np.uint8)
            rows, used, outcome, at = _split(text, end, ord(sep), padded, output)
            if outcome == _TEXT_AFTER_QUOTE or (
                outcome == _OPEN_QUOTE and (lines.at_end or end - at > MAX_QUOTED_BYTES)
            ):
                raise _bad_quote(extent.locate(lines.position + at), outcome)
            if outcome == _FULL and not used:
                raise too_long(extent.locate(lines.position))
            if rows:
                cells = Spans(text, output.starts, output.ends).select(slice(output.offsets[rows]))
                offsets, starts = output.offsets[: rows + 1], output.row_starts[:rows]
                yield CellRows(cells, offsets, starts, extent, lines.position, bool(is_ascii))
            lines.advance(used)


def _allocate(text_bytes: int) -> tuple[Bytes, _CellBounds]:
    """Room for the worst case; pages that are never touched take no memory."""
    cells = min(text_bytes, MAX_BASKET) + 2 * _BLOCK
    starts, ends, row_starts = (np.empty(cells, np.uint32) for _ in range(3))
    text = np.empty(2 * (text_bytes + 2 * _BLOCK), np.uint8)
    return text, _CellBounds(starts, ends, np.empty(cells, np.int64), row_starts)


def _bad_quote(where: str, outcome: int) -> InputError:
    if outcome == _OPEN_QUOTE:
        return InputError(
            f"{where}: a quote opens a cell and is not closed within {MAX_QUOTED_BYTES >> 20} MiB"
        )
    return InputError(
        f"{where}: a quoted cell is not closed, or goes on after its closing quote; "
        'a quote within a quoted cell is written twice, as in "12"" pizza"'
    )


@kernel
def _split(
    text: Bytes, end: int, sep: int, padded: bool, out: _CellBounds
) -> tuple[int, int, int, int]:
    """Split text[:end], which ends a line. The second half of `text` takes the quoted cells.

    Returns the number of whole rows, the bytes that they take, why it stopped, and where.
    """
    rows = cells = row_start = start = block = out.offsets[0] = 0
    delimiters = _delimiters(text, block, sep)
    while True:
        while delimiters == 0:
            block += _BLOCK
            delimiters = _delimiters(text, block, sep)
            if cells + _BLOCK >= len(out.starts):
                return rows, row_start, _FULL, start
        stop = block + trailing_zeros(delimiters)
        delimiters &= delimiters - 1
        first, last = start, stop
        if start == stop or _at(text, start) <= _QUOTE or _at(text, stop - 1) <= _SPACE:
            first, last = _trim(text, first, last)
            if first < last and _at(text, first) == _QUOTE:
                stop, last = _unquote(text, first, end, sep)
                if stop < 0:
                    return rows, row_start, -stop, first
                if cells + _BLOCK >= len(out.starts):
                    return rows, row_start, _FULL, start
                first, last = _trim(text, len(text) // 2 + first, last)
                block = stop + 1
                delimiters = _delimiters(text, block, sep)
        out.starts[unsigned(cells)], out.ends[unsigned(cells)] = first, last
        cells += first < last or sep != _SPACE
        start = stop + 1
        if _at(text, stop) == _LF or _at(text, stop) == _CR:
            filled, before = cells, out.offsets[unsigned(rows)]
            while filled > before and out.starts[filled - 1] == out.ends[filled - 1]:
                filled -= 1
            cells = filled if padded or filled == before else cells
            out.row_starts[unsigned(rows)] = row_start
            out.offsets[unsigned(rows + 1)] = cells
            rows += cells > before
            row_start = start
            if start == end:
                return rows, end, _DONE, end


@inline
def _at(text: np.ndarray, position: int) -> int:
    return signed(text[unsigned(position)])


@inline
def _delimiters(text: np.ndarray, block: int, sep: int) -> int:
    """A bit for each separator and line end in the 64 bytes from `block` on."""
    chunk, found = load(text, block), 0
    for byte in (sep, _TAB if sep == _SPACE else sep, _LF, _CR):
        found |= below(chunk ^ splat(np.uint8(byte)), 1)
    return found


@inline
def _trim(text: np.ndarray, first: int, last: int) -> tuple[int, int]:
    while first < last and _is_blank(_at(text, first)):
        first += 1
    while first < last and _is_blank(_at(text, last - 1)):
        last -= 1
    return first, last


@inline
def _is_blank(byte: int) -> bool:
    """White space, the NUL that fixed-width exports pad with, or the end mark of Windows' copy."""
    return byte in (_SPACE, 0, _CTRL_Z) or _TAB <= byte <= _CR


@step
def _unquote(text: np.ndarray, quote: int, end: int, sep: int) -> tuple[int, int]:
    """Copy the cell that opens at `quote` to the same place in the second half of the text.

    Returns the position of the delimiter after it, or minus the fault, and the end of the copy.
    """
    at, to, limit = quote + 1, len(text) // 2 + quote, min(end, quote + MAX_QUOTED_BYTES)
    while True:
        if at >= limit:
            return -_OPEN_QUOTE, to
        if _at(text, at) == _QUOTE:
            at += 1
            if _at(text, at) != _QUOTE:
                break
        text[unsigned(to)] = _at(text, at)
        at, to = at + 1, to + 1
    while True:
        byte = _at(text, at)
        if (byte == sep) | (byte == _LF) | (byte == _CR) | (byte == _TAB and sep == _SPACE):
            return at, to
        if byte != _SPACE and byte != _TAB:
            return -_TEXT_AFTER_QUOTE, to
        at += 1
