"""One-hot cells become transactions: each row holds the columns in which its cell is present."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, to_mask
from fimdist.core.jit.arrays import ConstInt64s, Int32s, Int64s, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.vectors import trailing_zeros
from fimdist.core.labels.encoding import Encoded, plain
from fimdist.errors import InputError
from fimdist.sources.batch import Batch, from_rows
from fimdist.sources.prepare.quantities import to_quantities


def from_onehot(arrays: list[pa.Array], names: list[str], locate: Callable[[int], str]) -> Batch:
    """There is an array for each column, or one with all their cells, row after row."""
    shape, by_column = (sum(map(len, arrays)) // len(names), len(names)), len(arrays) > 1
    labels, present, done = from_strings(names), [], 0

    def check_names(cells: pa.Array, odd: np.ndarray) -> None:
        """A cell that is no quantity must repeat the name of its column."""
        import pyarrow.compute as pc

        rows, columns = np.unravel_index(done + odd, shape, "F" if by_column else "C")
        values = cells.take(from_numpy(odd))
        named = to_mask(pc.equal(plain(values).cast(pa.string()), labels.take(from_numpy(columns))))
        if not named[at := int(named.argmin())]:
            raise InputError(
                f"{locate(int(rows[at]))}: the column {names[columns[at]]!r} holds "
                f"{values[at].as_py()!r}, but a one-hot cell is 0 or 1, true or false, or a "
                "quantity that is not negative; correct the cell"
            )

    for kind, alike in groupby(arrays, key=lambda array: array.type):
        cells = pa.concat_arrays(list(alike))
        if kind != pa.bool_() or cells.null_count:
            quantities = to_quantities(cells)
            if not (quantities >= 0).all():
                check_names(cells, np.flatnonzero(~(quantities >= 0)))
            cells = from_numpy(quantities != 0)
        present.append(cells)
        done += len(cells)
    offsets, columns = _true_cells(pa.concat_arrays(present), shape, by_column)
    return from_rows(offsets, Encoded(columns.view(np.uint32), labels, None))


def true_cells(present: np.ndarray) -> tuple[Int64s, Int32s]:
    """The row offsets and the columns of the true cells of a Boolean matrix."""
    by_column = present.strides[0] < present.strides[1]
    cells = from_numpy(present.ravel("F" if by_column else "C"))
    return _true_cells(cells, present.shape, by_column)


def _true_cells(cells: pa.Array, shape: tuple[int, ...], by_column: bool) -> tuple[Int64s, Int32s]:
    """`cells` start at the first bit of their buffer."""
    words, whole = np.zeros(len(cells) // 64 + 1, "<i8"), -(-len(cells) // 8)
    words.view(np.uint8)[:whole] = np.frombuffer(cells.buffers()[1] or b"", np.uint8, whole)
    words[-1] &= (1 << len(cells) % 64) - 1
    offsets, columns = np.zeros(shape[0] + 2, np.int64), np.empty(cells.true_count, np.int32)
    _sort_by_row(words, shape[0] if by_column else shape[1], by_column, offsets, columns)
    return offsets[:-1], columns


@kernel
def _sort_by_row(
    words: ConstInt64s, line_bits: int, by_column: bool, offsets: Int64s, columns: Int32s
) -> None:
    """A counting sort of the set bits. They come in lines, which are the rows or the columns."""
    for placing in (False, True):
        cursors, line, start = offsets[2 - placing :], 0, 0
        for word, bits in enumerate(words):
            while bits:
                at, bits = 64 * word + trailing_zeros(bits), bits & (bits - 1)
                while at >= start + line_bits:
                    line, start = line + 1, start + line_bits
                row, column = (at - start, line) if by_column else (line, at - start)
                if placing:
                    columns[unsigned(cursors[unsigned(row)])] = column
                cursors[unsigned(row)] += 1
        if not placing:
            for row in range(1, len(offsets)):
                offsets[row] += offsets[row - 1]
