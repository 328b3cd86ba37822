"""Pieces of pandas DataFrames, which are converted to Arrow a slice at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_measures
from fimdist.errors import InputError
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import SAMPLE_ROWS, typed_layout
from fimdist.sources.infer.layout import Layout
from fimdist.sources.infer.sample import fold
from fimdist.sources.memory.matrices import open_dense, open_sparse
from fimdist.sources.memory.tables import RowsPiece, count_items, whole
from fimdist.sources.prepare.frame import item_type
from fimdist.sources.values import check_names, sample_of, to_array


def open_dataframe(frame: Any, hints: Hints, name: str) -> RowsPiece:
    """A one-hot frame of one type is read as a matrix, since it may have very many columns."""
    check_names(frame.columns, name)
    is_whole = not (hints.columns or hints.column_names)
    if hints.layout in (None, "onehot") and is_whole and frame.columns.is_unique:
        kinds = set(frame.dtypes)
        if kinds and all(map(_is_sparse_quantity, kinds)):
            return open_sparse(frame.sparse.to_coo(), name, _labels(frame))
        if kinds == {np.dtype(bool)}:
            return open_dense(frame.iloc, frame.shape, name, _labels(frame))
    named = set(map(fold, hints.columns)) - set(map(fold, frame.columns))
    if levels := [level for level in frame.index.names if level and fold(level) in named]:
        frame = frame.reset_index(levels)
    piece = _open_columns(frame, hints, name)
    if piece.layout.kind != "onehot":
        return piece
    items = frame.iloc[:, piece.layout.items]
    kind, *others = set(items.dtypes)
    only_items = hints.weight is None and not piece.layout.preparation.consulted
    if only_items and not others and isinstance(kind, np.dtype) and kind.kind in "biuf":
        return open_dense(items.iloc, items.shape, name, _labels(items))
    return replace(piece, label_type=_labels(items).type)


def _open_columns(frame: Any, hints: Hints, name: str) -> RowsPiece:
    series = [column for _, column in frame.items()]
    head = [_sample(_sliceable(column)[:SAMPLE_ROWS]) for column in series]
    schema = pa.schema(zip(map(str, frame.columns), (c.type for c in head), strict=True))
    layout = typed_layout(name, schema, lambda: head, hints)
    holds_objects = (frame.dtypes.iloc[layout.items] == "object").any()
    kind = None if layout.kind == "baskets" and holds_objects else item_type(layout, schema.types)
    size = count_items([head[c] for c in layout.items]) * len(frame) // max(1, len(head[0]))
    columns = {at: _sliceable(series[at]) for at in layout.columns}
    return RowsPiece(layout, kind, size, name, columns, range(len(frame)), _columns)


def _is_sparse_quantity(kind: Any) -> bool:
    numeric = hasattr(kind, "fill_value") and kind.subtype.kind in "biuf"
    return numeric and str(kind.fill_value) in ("0", "0.0", "False", "nan")


def _labels(frame: Any) -> pa.Array:
    """Columns that are named by integers give integer items."""
    if frame.columns.inferred_type == "integer":
        return to_array(frame.columns.tolist(), "the heading")
    return pa.array(list(map(str, frame.columns)), pa.string())


def _sliceable(series: Any) -> Any:
    """Plain numbers as a NumPy view, since pandas takes longer to slice them than we to read."""
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
    return series.to_numpy() if is_plain else series.iloc


def _columns(columns: dict[int, Any], layout: Layout, rows: range) -> list[pa.Array]:
    return [_from_series(columns[at][rows.start : rows.stop]) for at in layout.columns]


def _from_series(series: Any) -> pa.Array:
    if isinstance(series, np.ndarray):
        return from_measures(native(series))
    if hasattr(series.dtype, "fill_value"):
        series = series.sparse.to_dense()
    if _holds_ranges(series.dtype):
        series = series.astype("category").cat.rename_categories(str)
    if series.dtype == "object":
        return to_array(series.tolist(), f"the column {series.name!r}")
    try:
        return whole(pa.array(native(series), from_pandas=True))
    except pa.ArrowException as error:
        raise InputError(f"cannot read the column {series.name!r}: {error}") from None


def native(values: Any) -> Any:
    """An array or series in this machine's byte order, the only one that Arrow takes."""
    is_swapped = isinstance(values.dtype, np.dtype) and not values.dtype.isnative
    return values.astype(values.dtype.newbyteorder()) if is_swapped else values


def _holds_ranges(kind: Any) -> bool:
    """Intervals, as `pandas.cut` makes, or periods. They are known by their text."""
    kind = kind.categories.dtype if kind.name == "category" else kind
    return kind.name.startswith(("interval", "period"))


def _sample(series: Any) -> pa.Array:
    try:
        return _from_series(series)
    except InputError:
        return sample_of(series.tolist())
