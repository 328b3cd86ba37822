"""What the conversions to data frames need: a check that the rows fit, and partitions for Dask."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import dask
import numpy as np
import pyarrow as pa

from fimdist.core.arrow import string_offsets
from fimdist.core.extras import import_extra
from fimdist.errors import RunError
from fimdist.runtime.memory.budget import available_bytes
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.catalog import Catalog
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, PartReader
from fimdist.store.rows.forms import Form, LazyBatch

# What each conversion adds to the Arrow table, in bytes for each list and for each item in one.
# pandas makes a NumPy array of a list, and mlxtend needs a frozenset.
_EXTRA_BYTES = {"arrow": (0, 0), "polars": (8, 16), "pandas": (140, 8), "mlxtend": (360, 70)}
# Up to 16 million items, which are a few hundred MB in pandas.
_BATCHES_PER_PARTITION = 32

GroupKey = dict[str, pa.Scalar]
"""By column, the key of a group; empty where there are no groups."""


def require_room(contents: Contents, schema: pa.Schema, library: str) -> None:
    """Refuse a conversion that would end with the process killed."""
    rows = sum(contents.by_length.values())
    per_list, per_item = _EXTRA_BYTES[library]
    per_row = sum(4 + per_list if pa.types.is_list(kind) else 8 for kind in schema.types)
    needed = rows * per_row + contents.items() * (per_item + _label_bytes(contents.catalog))
    if needed > (free := available_bytes()):
        raise RunError(
            f"{rows:,} {contents.kind} need about {needed / 1e9:,.1f} GB in to_{library}(), and "
            f"{free / 1e9:,.1f} GB of memory are free; use batches() or to_dask(), or write()"
        )


def _label_bytes(catalog: Catalog) -> float:
    """The mean size of a label in a row, where the more frequent items appear more often."""
    labels = catalog.labels
    if len(labels) and labels.type == pa.string():
        return 4 + np.average(np.diff(string_offsets(labels)), weights=catalog.item_counts + 1)
    return labels.nbytes / max(len(labels), 1)


def dask_frame(tables: Iterable[tuple[PartReader, list[Part], GroupKey]], schema: pa.Schema) -> Any:
    import_extra("pandas", "pandas", "to_dask()")
    import dask.dataframe as dd

    partitions = [
        _FramePartition(reader, part, start, keys)
        for reader, parts, keys in tables
        for part in parts
        for start in range(0, sum(1 for _ in reader.lazy_batches(part)), _BATCHES_PER_PARTITION)
    ]
    meta = schema.empty_table().to_pandas()
    with dask.config.set({"dataframe.convert-string": False}):  # Or each list becomes a string.
        if not partitions:
            return dd.from_pandas(meta, npartitions=1)
        return dd.from_map(operator.call, partitions, meta=meta, label="fimdist")


@dataclass(frozen=True)
class _FramePartition:
    """A partition: some batches of one part."""

    reader: PartReader
    part: Part
    start: int
    keys: GroupKey

    def __call__(self) -> Any:
        return _frame(self.reader.form, self._loaders(), self.keys)

    def __reduce__(self) -> tuple:
        """Rows that lie in this process's memory have to travel with the task."""
        if isinstance(self.part, Spill) and _is_held(self.part):
            return partial, (_frame, self.reader.form, self._loaders(), self.keys)
        return _FramePartition, (self.reader, self.part, self.start, self.keys)

    def __dask_tokenize__(self) -> tuple:
        return self.part, self.start

    def _loaders(self) -> list[LazyBatch]:
        stop = self.start + _BATCHES_PER_PARTITION
        return list(islice(self.reader.lazy_batches(self.part), self.start, stop))


def _is_held(spill: Spill) -> bool:
    """Whether some of its blocks are in no file."""
    return any(not place.length for _, places in spill.by_writer() for place in places)


def _frame(form: Form, loaders: list[LazyBatch], keys: GroupKey) -> Any:
    return pa.Table.from_batches(with_keys(form.to_arrow(p()), keys) for p in loaders).to_pandas()


def with_keys(rows: pa.RecordBatch, keys: GroupKey) -> pa.RecordBatch:
    """A group's rows, with its key in the first columns."""
    columns = [pa.repeat(value, len(rows)) for value in keys.values()]
    return pa.RecordBatch.from_arrays(columns + rows.columns, [*keys, *rows.schema.names])
