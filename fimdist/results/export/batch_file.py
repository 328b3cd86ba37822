"""Tables that are no results, such as recommendations and matches, as a Parquet file."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import pyarrow as pa

from fimdist.errors import OptionError
from fimdist.results.export.destination import SingleFile

Batches = Iterator[pa.RecordBatch]
"""At least one."""


def parquet_file(out: str | os.PathLike, overwrite: bool) -> SingleFile:
    file = SingleFile.at(out, overwrite) if str(out).lower().endswith(".parquet") else None
    if file is None:
        raise OptionError("recommendations and matches are written to a .parquet file only")
    return file


def saved(batches: Batches, file: SingleFile) -> Batches:
    """Pass the batches on, and leave them in the file."""
    from pyarrow.parquet import ParquetWriter

    first = next(batches)
    with file.open() as stream, ParquetWriter(stream, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
            yield batch


def table_or_file(
    find: Callable[[], Batches], out: str | os.PathLike | None, overwrite: bool
) -> pa.Table | None:
    """A wrong `out` is refused before `find` is called."""
    if out is None:
        return pa.Table.from_batches(find())
    file = parquet_file(out, overwrite)
    deque(saved(find(), file), maxlen=0)
    return None
