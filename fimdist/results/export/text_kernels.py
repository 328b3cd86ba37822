"""Kernels that write rows as lines of text.

    {"antecedent":[ "a","b" ],"consequent":[ "c" ],"count":9, ... ,"conviction":1.5}
    opening         labels  between          labels  tail

A tail holds a row's numbers, which all follow from its counts. Spelling a float is slow and many
rows have the same counts, so each tail is made once for a batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.coded import CodedRules, list_at
from fimdist.core.jit.arrays import Bytes, ConstBytes, ConstUInt32s, Int64s, UInt32s, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import bucket_of, mix
from fimdist.store.rows.spelling import Words, put_word, text_buffer, text_bytes

_OPENING, _BETWEEN = range(2)
_COMMA = ord(",")


class Spelling(NamedTuple):
    """The text that all lines of a file draw on."""

    labels: Words  # each ends in a separator of one byte
    literals: Words  # the opening, and what stands between the lists


class Tails(NamedTuple):
    words: Words
    of_row: ConstUInt32s


class _NumberCells(NamedTuple):
    """Columns of numbers, each number followed by a comma. Column c goes on at text[cursors[c]]."""

    text: ConstBytes
    cursors: Int64s


def share_tails(rows: CodedRules) -> tuple[Int64s, UInt32s]:
    """The rows whose numbers must be formatted, and for each row which of those it shares."""
    n = len(rows.counts)
    if rows.extras:  # They do not follow from the counts.
        return np.arange(n), np.arange(n, dtype=np.uint32)
    makers, of_row = np.empty(n, np.int64), np.empty(n, np.uint32)
    return makers[: _share_tails(rows, np.zeros(n, np.uint32), makers, of_row)], of_row


def join_cells(columns: Sequence[bytes], literals: Words, n: int) -> Words:
    """A word for each of `n` rows: its cells, with `literals` before, between and after them."""
    cells = _NumberCells(
        np.frombuffer(b"".join(columns), np.uint8), np.cumsum([0, *map(len, columns)])
    )
    starts = np.zeros(n + 1, np.uint32)
    _, text = text_buffer(len(cells.text) + n * int(literals.starts[-1]))
    _join_cells(cells, literals, starts, text)
    return Words(starts, text)


def lines(spelling: Spelling, rows: CodedRules, tails: Tails) -> pa.Buffer:
    text, view = text_buffer(
        text_bytes(spelling.labels, rows.antecedents.codes)
        + text_bytes(spelling.labels, rows.consequents.codes)
        + text_bytes(tails.words, tails.of_row)
        + len(rows.counts) * int(spelling.literals.starts[-1])
    )
    return text.slice(0, _lines(spelling, rows, tails, view))


@kernel
def _share_tails(rows: CodedRules, latest: UInt32s, makers: Int64s, of_row: UInt32s) -> int:
    """`latest` holds the last tail made for each hash. A collision only makes a tail twice."""
    made = 0
    for row in range(len(of_row)):
        xy, x, y = counts = _counts(rows, row)
        slot = bucket_of(mix(unsigned(xy + (x << 21) + (y << 42))), len(latest))
        if not made or _counts(rows, makers[latest[slot]]) != counts:
            latest[slot], makers[made] = made, row
            made += 1
        of_row[row] = latest[slot]
    return made


@inline
def _counts(rows: CodedRules, row: int) -> tuple[int, int, int]:
    at = unsigned(row)
    return rows.counts[at], rows.antecedent_counts[at], rows.consequent_counts[at]


@kernel
def _join_cells(cells: _NumberCells, literals: Words, starts: UInt32s, out: Bytes) -> None:
    end = 0
    for row in range(1, len(starts)):
        end = put_word(literals, 0, out, end)
        for column in range(len(cells.cursors) - 1):
            at = cells.cursors[column]
            while cells.text[unsigned(at)] != _COMMA:
                out[unsigned(end)] = cells.text[unsigned(at)]
                at, end = at + 1, end + 1
            cells.cursors[column] = at + 1
            end = put_word(literals, column + 1, out, end)
        starts[row] = end


@kernel
def _lines(spelling: Spelling, rows: CodedRules, tails: Tails, out: Bytes) -> int:
    end = 0
    for row, tail in enumerate(tails.of_row):
        end = put_word(spelling.literals, _OPENING, out, end)
        end = _put_list(spelling.labels, list_at(rows.antecedents, row), out, end)
        if len(rows.consequents.codes):
            end = put_word(spelling.literals, _BETWEEN, out, end)
            end = _put_list(spelling.labels, list_at(rows.consequents, row), out, end)
        end = put_word(tails.words, tail, out, end)
    return end


@inline
def _put_list(labels: Words, codes: ConstUInt32s, out: Bytes, end: int) -> int:
    """The labels of a list, which is never empty, less the last one's separator."""
    for code in codes:
        end = put_word(labels, code, out, end)
    return end - 1
