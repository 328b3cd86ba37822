"""What the conversions to data frames need: a check that the rows fit, and partitions for Dask."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import dask
import pyarrow as pa

from fimdist.errors import RunError
from fimdist.extras import import_extra
from fimdist.results.contents import Contents
from fimdist.results.parts import Part, Shelf
from fimdist.runtime.budget import available_bytes

# What each conversion adds to the Arrow table, in bytes for each list and for each item in one.
# pandas makes a NumPy array of a list, and mlxtend needs a frozenset.
_EXTRA_BYTES = {"arrow": (0, 0), "polars": (8, 16), "pandas": (140, 8), "mlxtend": (360, 70)}
# Up to 16 million items, which are a few hundred MB in pandas.
_PIECES_PER_PARTITION = 32


def require_room(contents: Contents, schema: pa.Schema, library: str) -> None:
    """Refuse a conversion that would end with the process killed."""
    rows, labels = sum(contents.by_length.values()), contents.catalog.labels
    per_list, per_item = _EXTRA_BYTES[library]
    per_row = sum(4 + per_list if pa.types.is_list(kind) else 8 for kind in schema.types)
    needed = rows * per_row + contents.items() * (per_item + labels.nbytes / max(len(labels), 1))
    if needed > (free := available_bytes()):
        raise RunError(
            f"{rows:,} {contents.kind} need about {needed / 1e9:,.1f} GB in to_{library}(), and "
            f"{free / 1e9:,.1f} GB of memory are free; use batches() or to_dask(), or write()"
        )


def dask_frame(shelf: Shelf, parts: list[Part]) -> Any:
    import_extra("pandas", "pandas", "to_dask()")
    import dask.dataframe as dd

    stretches = [
        _Stretch(shelf, part, start)
        for part in parts
        for start in range(0, sum(1 for _ in shelf.pieces(part)), _PIECES_PER_PARTITION)
    ]
    meta = shelf.form.schema().empty_table().to_pandas()
    with dask.config.set({"dataframe.convert-string": False}):  # Or each list becomes a string.
        if not stretches:
            return dd.from_pandas(meta, npartitions=1)
        return dd.from_map(_Stretch.read, stretches, meta=meta, label="fimdist")


@dataclass(frozen=True)
class _Stretch:
    """A partition: some pieces of one part."""

    shelf: Shelf
    part: Part
    start: int

    def read(self) -> Any:
        pieces = islice(self.shelf.pieces(self.part), self.start, None)
        batches = (self.shelf.form.to_arrow(p()) for p in islice(pieces, _PIECES_PER_PARTITION))
        return pa.Table.from_batches(batches).to_pandas()

    def __dask_tokenize__(self) -> tuple:
        return getattr(self.part, "name", self.part), self.start
