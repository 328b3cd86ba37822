"""The layout of typed columns: those of an Arrow table, or of Python values."""

from collections.abc import Callable, Sequence
from functools import cache

import pyarrow as pa

from fimdist.core.labels.encoding import is_list
from fimdist.errors import InputError
from fimdist.sources.hints import Hints
from fimdist.sources.infer.doubts import resolve_doubts
from fimdist.sources.infer.layout import Layout, choose_layout
from fimdist.sources.infer.sample import Sample
from fimdist.sources.values import check_names, sample_of, to_array

SAMPLE_ROWS = 100


def typed_layout(
    where: str, schema: pa.Schema, head: Callable[[], Sequence[pa.Array]], hints: Hints
) -> Layout:
    """`head` gives the first rows of each column, and is called only if they are needed."""
    if hints.column_names != tuple(schema.names[: len(hints.column_names)]):
        raise InputError(f"{where} has its own column names; omit names=...")
    arrays = cache(head)
    lists = [at for at, kind in enumerate(schema.types) if is_list(kind)]
    cells = cache(lambda at: _as_text(arrays()[at][:SAMPLE_ROWS]))
    sample = Sample(where, schema.names, cells, lists)
    layout = resolve_doubts(where, lambda hints: (choose_layout(sample, hints), sample), hints)[0]
    layout.preparation.check_types(schema)
    return layout


def python_layout(
    where: str, columns: dict[str, list], hints: Hints
) -> tuple[Layout, list[pa.Array]]:
    """The layout of some rows of Python values, and their columns as arrays."""
    check_names(columns, where)
    arrays = list(map(sample_of, columns.values()))
    schema = pa.schema(zip(columns, (array.type for array in arrays), strict=True))
    layout = typed_layout(where, schema, lambda: arrays, hints)
    for name in layout.names_of(layout.columns):
        to_array(columns[name], where)
    return layout, arrays


def _as_text(column: pa.Array) -> list[str]:
    """Nulls and NaNs are empty."""
    try:
        cells = column.to_pylist()
    except UnicodeDecodeError:
        raise InputError("a cell is stored as text, but its bytes are not UTF-8") from None
    return ["" if cell is None or cell != cell else str(cell).strip() for cell in cells]
