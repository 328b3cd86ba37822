"""Python objects as a source. No library is imported to ask whether an object is one of its."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_strings
from fimdist.errors import InputError, OptionError
from fimdist.sources.hints import Hints
from fimdist.sources.memory.dataframes import native, open_dataframe
from fimdist.sources.memory.lists import open_list, open_rows
from fimdist.sources.memory.matrices import open_dense, open_sparse
from fimdist.sources.memory.tables import open_arrow, open_stream
from fimdist.sources.piece import Piece
from fimdist.sources.prepare.row_options import column_names
from fimdist.sources.source import Source, Stream


def open_object(data: Any, hints: Hints) -> Source:
    if _is(data, "dask.dataframe", "DataFrame", "Series") or _is(data, "dask.bag", "Bag"):
        return Collection(data, hints)
    if _is(data, "pandas", "Series") or _is(data, "polars", "Series"):
        data = data.to_frame()
    if isinstance(data, pa.Array | pa.ChunkedArray):
        data = pa.Table.from_arrays([data], names=["items"])
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if _is(data, "polars", "DataFrame"):
        data = pa.RecordBatchReader.from_stream(data).read_all()
    if isinstance(data, pa.Table):
        return Source("the table", partial(open_arrow, data, hints, "the table"))
    if _is(data, "pandas", "DataFrame"):
        return Source("the DataFrame", partial(open_dataframe, data, hints, "the DataFrame"))
    if _is(data, "scipy.sparse", "sparray", "spmatrix"):
        _only_onehot(hints)
        return Source("the matrix", partial(open_sparse, data, "the matrix", _names(data, hints)))
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return Source("the matrix", partial(_open_matrix, data, hints))
    if _is(data, "polars", "LazyFrame") or hasattr(data, "__arrow_c_stream__"):
        read = partial(_open_arrow_stream, data, hints)
        return Stream("the stream", read, restarts=not isinstance(data, pa.RecordBatchReader))
    if isinstance(data, Mapping):
        raise InputError("a dict is no source: pass its values as baskets, or make a table of it")
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise InputError(f"cannot read transactions from {type(data).__name__}")
    if isinstance(data, Sequence | np.ndarray):
        return Source("the list", partial(open_list, data, hints, "the list"))
    rows = partial(open_rows, data, hints, "the iterator")
    return Stream("the iterator", rows, restarts=not isinstance(data, Iterator))


class Collection(Source):
    """A Dask DataFrame or Bag. Each partition is opened on the worker that computes it."""

    portable = True

    def __init__(self, collection: Any, hints: Hints) -> None:
        self.name = f"the Dask {type(collection).__name__}"
        self._collection, self._hints = collection, hints

    def deferred(self) -> list[Any]:
        from dask.delayed import delayed

        hints = tuple(self._hints)
        return [
            delayed(partial(_open_partition, hints, f"partition {at} of {self.name}"))(part)
            for at, part in enumerate(self._collection.to_delayed())
        ]

    def identity(self) -> object:
        """Dask's tokens follow the graph, not the data that it reads."""
        return os.urandom(16)


def _open_partition(hints: tuple, name: str, data: Any) -> list[Piece]:
    data = data.to_frame() if _is(data, "pandas", "Series") else data
    if _is(data, "pandas", "DataFrame"):
        return [open_dataframe(data, Hints(*hints), name)] if len(data) else []
    rows = list(data)
    return [open_list(rows, Hints(*hints), name)] if rows else []


def _is(data: Any, module: str, *classes: str) -> bool:
    return any(isinstance(data, getattr(sys.modules.get(module), name, ())) for name in classes)


def _only_onehot(hints: Hints) -> None:
    if hints.layout not in (None, "onehot") or hints.columns:
        raise OptionError("a sparse matrix is one-hot, and all its columns are items")


def _open_matrix(matrix: np.ndarray, hints: Hints) -> Piece:
    """The masked cells of a masked array are null."""
    if hints.columns or hints.layout in ("baskets", "table"):
        names = column_names(hints, matrix.shape[1], "the matrix")
        return open_arrow(
            pa.table([_column(matrix, at) for at in range(len(names))], names), hints, "the matrix"
        )
    if hints.layout is None and matrix.size and _largest(matrix) > 1:
        raise InputError(
            'the matrix holds numbers above 1; pass layout="onehot" if they are quantities, '
            'or layout="baskets" if they are items'
        )
    return open_dense(matrix, matrix.shape, "the matrix", _names(matrix, hints))


def _names(matrix: Any, hints: Hints) -> pa.Array | None:
    if not hints.column_names:
        return None
    return from_strings(column_names(hints, matrix.shape[-1], "the matrix"))


def _column(matrix: np.ndarray, at: int) -> pa.Array:
    return pa.array(native(np.ma.asarray(matrix[:, at]).ravel()))


def _largest(matrix: np.ndarray) -> float:
    unmasked = ~np.asarray(getattr(matrix, "mask", False))
    return np.fmax.reduce(np.asarray(matrix), axis=None, initial=0, where=unmasked)


def _open_arrow_stream(data: Any, hints: Hints) -> Piece:
    if _is(data, "polars", "LazyFrame"):
        tables = (part.to_arrow() for part in data.collect_batches())
    else:
        tables = (pa.Table.from_batches([b]) for b in pa.RecordBatchReader.from_stream(data))
    return open_stream(filter(len, tables), hints, "the stream")
