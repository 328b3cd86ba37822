"""A frame, some rows of a table in any format, becomes a batch. Order lines go another way."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, to_numpy
from fimdist.core.labels.encoding import (
    Encoded,
    common_type,
    encode,
    filled_mask,
    is_list,
    label_type,
    relabel,
)
from fimdist.errors import InputError
from fimdist.sources.batch import Batch, check_lengths, from_rows, weigh
from fimdist.sources.infer.layout import Layout
from fimdist.sources.prepare.labels import cut
from fimdist.sources.prepare.onehot import from_onehot
from fimdist.sources.prepare.quantities import to_weights


class Frame(NamedTuple):
    """The columns that a layout needs, for some rows."""

    rows: int
    keys: list[pa.Array]
    items: list[pa.Array]  # one for each column, or one with all their cells, row after row
    weights: pa.Array | None
    locate: Callable[[int], str]  # names the file and line of a row
    groups: Sequence[pa.Array] = ()  # the columns of `group_by`
    values: np.ndarray | None = None  # of order lines: what each is worth
    consulted: Mapping[int, pa.Array] = {}  # by position, the columns that the preparation reads
    binned: tuple[int, ...] = ()  # those of `items` whose cells are whole items

    @classmethod
    def of(cls, layout: Layout, columns: list[pa.Array], locate: Callable[[int], str]) -> "Frame":
        """From an array for each of `layout.columns`."""
        column = dict(zip(layout.columns, columns, strict=True)).__getitem__
        keys, items = list(map(column, layout.line_keys)), list(map(column, layout.items))
        weights = None if layout.weight is None else column(layout.weight)
        return cls(len(columns[0]), keys, items, weights, locate).consulting(layout, column)

    def consulting(self, layout: Layout, column: Callable[[int], pa.Array]) -> "Frame":
        """With the further columns that the layout's preparation reads."""
        consulted = {at: column(at) for at in layout.preparation.consulted}
        groups = [consulted[at] for at in layout.preparation.groups]
        return self._replace(consulted=consulted, groups=groups)


def row_locator(name: str, rows_before: int) -> Callable[[int], str]:
    return lambda row: f"{name}, row {rows_before + row + 1}"


def to_batch(frame: Frame, layout: Layout) -> Batch:
    if is_list(frame.items[0].type):
        batch = _from_lists(frame.items[0])
    elif layout.kind == "onehot":
        batch = from_onehot(frame.items, layout.names_of(layout.items), frame.locate)
    elif layout.kind == "table":
        batch = _from_table(frame, layout.names_of(layout.items))
    else:
        batch = cut(_from_padded(frame), layout.cut)
    check_lengths(batch.offsets, frame.locate)
    batch = batch._replace(groups=tuple(frame.groups))
    if frame.weights is None:
        return batch
    return weigh(batch, to_weights(frame.weights, frame.locate))


def item_type(layout: Layout, kinds: list[pa.DataType]) -> pa.DataType | None:
    """The type of the labels, given that of every column. In padding, types say nothing."""
    if layout.kind in ("onehot", "table"):
        return pa.string()
    kind, *others = (kinds[column] for column in layout.items)
    return None if others else label_type(kind.value_type if is_list(kind) else kind)


def _from_lists(lists: pa.Array) -> Batch:
    if lists.null_count or not isinstance(lists, pa.ListArray | pa.LargeListArray):
        lengths = lists.value_lengths()
        filled = filled_mask(lengths)
        lengths = to_numpy(lengths) * (True if filled is None else filled)
        offsets, values = np.concatenate([[0], np.cumsum(lengths)]), lists.flatten()
    else:
        offsets = to_numpy(lists.offsets)
        values = lists.values[offsets[0] : offsets[-1]]
        offsets = np.subtract(offsets, offsets[0], dtype=np.int64)
    return from_rows(offsets, encode(values))


def _from_padded(frame: Frame) -> Batch:
    """Each cell is an item. An empty one is padding, so it is not counted as dropped."""
    columns = [encode(column) for column in frame.items]
    if any(pa.types.is_integer(column.labels.type) for column in columns):
        columns = list(map(_whole_as_integers, columns))
    kind = common_type(column.labels.type for column in columns if len(column.labels))
    labels = [c.labels.cast(kind) if len(c.labels) else pa.nulls(0, kind) for c in columns]
    return _from_columns(frame.rows, columns, labels)._replace(dropped=0)


def _whole_as_integers(column: Encoded) -> Encoded:
    """pandas turns a column of integers into floats where it pads it with NaN."""
    if pa.types.is_floating(column.labels.type) and not (to_numpy(column.labels) % 1).any():
        return column._replace(labels=column.labels.cast(pa.int64()))
    return column


def _from_table(frame: Frame, names: list[str]) -> Batch:
    if len(frame.items) < len(names):
        return _from_matrix(frame.items[0], names)
    columns = [encode(column) for column in frame.items]
    labels = [
        column.labels if at in frame.binned else _named(name, column.labels)
        for at, (name, column) in enumerate(zip(from_strings(names), columns, strict=True))
    ]
    return _from_columns(frame.rows, columns, labels)


def _from_matrix(matrix: pa.Array, names: list[str]) -> Batch:
    """A table whose cells come row after row. Each pair of a value and a column is an item."""
    width, cells = len(names), encode(matrix)
    offsets = np.arange(0, len(matrix) + 1, width)
    if not len(cells.labels):
        return from_rows(offsets, cells)
    pairs = cells.codes.reshape(-1, width) * np.int64(width) + np.arange(width)
    codes, distinct, _ = encode(from_numpy(pairs.ravel()))
    values, columns = map(from_numpy, np.divmod(to_numpy(distinct), width))
    labels = _named(from_strings(names).take(columns), cells.labels.take(values))
    if any("=" in name for name in names):  # Only then can two pairs spell the same item.
        codes, labels, _ = relabel(codes, labels)
    return from_rows(offsets, Encoded(codes, labels, cells.filled))


def _named(column: pa.Array | pa.Scalar, values: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    try:
        texts = values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"a column of {values.type} gives no categories; leave it out") from None
    return pc.binary_join_element_wise(column, texts, from_strings(["="])[0])


def _from_columns(rows: int, columns: list[Encoded], labels: list[pa.Array]) -> Batch:
    """An item from each filled cell, where every column has labels of its own."""
    merged = encode(pa.concat_arrays(labels))
    codes = np.zeros((len(columns), rows), np.uint32)
    filled = np.ones(codes.shape, bool)
    first = 0
    for at, column in enumerate(columns):
        if len(column.labels):
            codes[at] = merged.codes[first:].take(column.codes)
        if column.filled is not None:
            filled[at] = column.filled
        first += len(column.labels)
    cells = Encoded(codes.T.ravel(), merged.labels, None if filled.all() else filled.T.ravel())
    return from_rows(np.arange(rows + 1) * len(columns), cells)
