"""Pieces of Python rows, from a list or an iterator: baskets, dicts or tuples."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.labels.encoding import is_list
from fimdist.errors import InputError
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import SAMPLE_ROWS, python_layout
from fimdist.sources.infer.layout import Layout
from fimdist.sources.memory.tables import StreamPiece, no_rows, once
from fimdist.sources.piece import Piece
from fimdist.sources.prepare.row_options import column_names
from fimdist.sources.values import is_basket_type, to_array

# Python objects take some 100 bytes an item, so a one-pass iterator is read a few rows at a time.
_ITEMS_PER_TABLE = 1 << 17
_REUSABLE = (list, set, np.ndarray, Iterator)
_BASKETS = Layout("baskets", ["a basket"], keys=[], items=[0], weight=None)


def open_list(rows: Any, hints: Hints, name: str) -> Piece:
    layout = _layout(list(islice(rows, SAMPLE_ROWS)), hints, name)
    return StreamPiece(
        layout, None, 0, name, lambda: _tables(_row_chunks(rows), layout, hints, name)
    )


def open_rows(rows: Iterable, hints: Hints, name: str) -> Piece:
    """The piece can be read once."""
    chunks = _row_chunks(rows)
    layout = _layout(first := next(chunks, []), hints, name)
    tables = _tables(chain([first], chunks), layout, hints, name)
    return StreamPiece(layout, None, 0, name, once(tables, name))


def _layout(rows: list, hints: Hints, name: str) -> Layout:
    """Rows are baskets, unless they are dicts or the hints speak of columns."""
    if not rows:
        raise no_rows(name)
    if isinstance(rows[0], str | bytes):
        raise InputError(
            f"{name} holds plain strings, such as {rows[0]!r:.40}; a basket is a list of "
            "items, so split each string first"
        )
    has_columns = hints.columns or hints.column_names or hints.layout not in (None, "baskets")
    if isinstance(rows[0], Mapping) or has_columns:
        columns = {key: column() for key, column in _columns(rows, hints, name).items()}
        return python_layout(name, columns, hints)[0]
    return _BASKETS


def _tables(chunks: Iterable[list], layout: Layout, hints: Hints, name: str) -> Iterator[pa.Table]:
    """Columns that the layout has no use for are left null."""
    unused = set(layout.names) - set(layout.names_of(layout.columns))
    for rows in chunks:
        if layout == _BASKETS:
            yield pa.table([_as_baskets(rows, name)], layout.names)
            continue
        table = dict.fromkeys(layout.names, pa.nulls(len(rows)))
        for key, column in _columns(rows, hints, name).items():
            if key not in unused and (key in table or layout.open_ended):
                table[key] = to_array(column(), name)
        yield pa.table(table)


def _columns(rows: list, hints: Hints, name: str) -> dict[str, Callable[[], list]]:
    """Of dicts, named tuples, or sequences whose columns go by position. Each is made on call."""
    kinds = set(map(type, rows))
    if all(issubclass(kind, Mapping) for kind in kinds):
        keys = dict.fromkeys(chain.from_iterable(rows))
        return {str(key): partial(_values, rows, key) for key in keys}
    if odd := {kind for kind in kinds if not is_basket_type(kind)}:
        row = next(row for row in rows if type(row) in odd)
        raise InputError(f"{name}: rows must be all dicts or all tuples, but one is {row!r:.60}")
    widths = set(map(len, rows))
    width = max(widths)
    names = column_names(hints, width, name, padded=True)
    if not hints.column_names:
        fields = getattr(rows[0], "_fields", ())
        names[: len(fields)] = fields
    width = len(names)
    if widths != {width}:
        rows = [(*row, *[None] * (width - len(row))) for row in rows]
    cells = list(chain.from_iterable(rows))
    return {key: partial(_every, cells, at, width) for at, key in enumerate(names)}


def _every(cells: list, start: int, step: int) -> list:
    return cells[start::step]


def _values(rows: list[Mapping], key: object) -> list:
    return [row.get(key) for row in rows]


def _as_baskets(rows: list, name: str) -> pa.Array:
    if is_list((baskets := to_array(rows, name)).type):
        return baskets
    if baskets.null_count < len(rows):
        raise InputError(f"{name}: a basket must be a list of items, not {rows[0]!r:.60}")
    return pa.nulls(len(rows), pa.list_(pa.null()))


def _row_chunks(rows: Iterable) -> Iterator[list]:
    """Lists of rows. Those of an iterator are copied, since it may reuse one object."""
    if isinstance(rows, list | tuple):
        start = 0
        while probe := rows[start : start + SAMPLE_ROWS]:
            step = max(1, _ITEMS_PER_TABLE * len(probe) // sum(length_hint(r) + 1 for r in probe))
            yield list(rows[start : start + step])
            start += step
        return
    some, items = [], 0
    for row in rows:
        if isinstance(row, _REUSABLE):
            row = list(row)
        some.append(dict(row) if isinstance(row, dict) else row)
        items += length_hint(row) + 1
        if items >= _ITEMS_PER_TABLE:
            yield some
            some, items = [], 0
    if some:
        yield some
