"""Pieces of one-hot matrices, dense or sparse. A sparse one is never made dense."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.labels.encoding import label_type
from fimdist.errors import InputError
from fimdist.sources.batch import kept_offsets
from fimdist.sources.infer.layout import Layout
from fimdist.sources.memory.tables import RowsPiece
from fimdist.sources.prepare.onehot import true_cells

_LAYOUT = Layout("onehot", ["items"], keys=[], items=[0], weight=None)


class _Matrix(NamedTuple):
    cells: Any  # in CSR form, or else anything whose slices NumPy takes for dense rows
    labels: pa.Array | None  # None for the numbers of the columns, from 0

    def lists(self, offsets: np.ndarray, columns: np.ndarray) -> list[pa.Array]:
        items = from_numpy(columns)
        if self.labels is not None:
            items = pa.DictionaryArray.from_arrays(items, self.labels)
        return [pa.LargeListArray.from_arrays(from_numpy(offsets), items)]

    def piece(self, name: str, rows: int, size: int, lists: Callable) -> RowsPiece:
        kind = pa.int64() if self.labels is None else label_type(self.labels.type)
        return RowsPiece(_LAYOUT, kind, size, name, self, range(rows), lists)


def open_dense(
    cells: Any, shape: tuple[int, ...], name: str, labels: pa.Array | None = None
) -> RowsPiece:
    return _Matrix(cells, labels).piece(name, shape[0], math.prod(shape), _dense_lists)


def open_sparse(cells: Any, name: str, labels: pa.Array | None = None) -> RowsPiece:
    if cells.ndim != 2:
        raise InputError(f"{name} must have two dimensions: transactions and items")
    return _Matrix(cells.tocsr(), labels).piece(name, cells.shape[0], cells.nnz, _sparse_lists)


def _dense_lists(matrix: _Matrix, layout: Layout, rows: range) -> list[pa.Array]:
    cells = matrix.cells[rows.start : rows.stop]
    cells = np.asarray(np.ma.filled(cells, 0) if isinstance(cells, np.ndarray) else cells)
    if cells.dtype != bool and (negative := cells < 0).any():
        raise _negative(rows.start + int(negative.any(axis=1).argmax()))
    return matrix.lists(*true_cells(cells if cells.dtype == bool else cells > 0))


def _sparse_lists(matrix: _Matrix, layout: Layout, rows: range) -> list[pa.Array]:
    offsets = matrix.cells.indptr[rows.start : rows.stop + 1].astype(np.int64)
    stored = slice(offsets[0], offsets[-1])
    columns, quantities = matrix.cells.indices[stored], matrix.cells.data[stored]
    offsets -= offsets[0]
    if not (present := quantities > 0).all():
        if (negative := quantities < 0).any():
            raise _negative(rows.start + int(offsets.searchsorted(negative.argmax(), "right")) - 1)
        offsets, columns = kept_offsets(offsets, present), columns[present]
    return matrix.lists(offsets, columns)


def _negative(row: int) -> InputError:
    return InputError(f"row {row + 1} has a negative cell, which is no quantity")
