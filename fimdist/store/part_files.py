"""Coded rows to Parquet and back, a bounded row group at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import Batcher, Rows, no_rows
from fimdist.core.jit.arrays import ConstUInt32s, Int32s, UInt32s
from fimdist.core.jit.compiler import kernel
from fimdist.errors import InputError
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.locations import Location, redact
from fimdist.store.rows.forms import Form, LazyBatch
from fimdist.store.versions import read_part

if TYPE_CHECKING:
    import pyarrow.parquet as pq

T = TypeVar("T")

# A dictionary is written whole into each row group; past this size, unused labels are left out.
_LARGEST_WHOLE_DICTIONARY = 1 << 10
# Arrow's own limit of 1 MB would have it spell out the labels of a row group that has many.
_DICTIONARY_BYTES = 1 << 26
# Columns whose values repeat so often that a dictionary is quicker than Snappy, and half the size.
_FEW_VALUES = ("count", "antecedent_count", "consequent_count", "support")


@contextmanager
def write_rows(stream: pa.NativeFile, form: Form[Rows]) -> Iterator[Batcher[Rows]]:
    """Takes rows for one file, in any batches.

    Strings are handed over as dictionary indices, which spares Parquet from hashing each one.
    With no Arrow schema stored, they read back as plain strings.
    """
    import pyarrow.parquet as pq

    to_arrow = partial(form.to_arrow, labels=partial(_indexed, form) if form.words else None)
    with pq.ParquetWriter(
        stream,
        to_arrow(no_rows(form.coded)).schema,
        store_schema=not form.words,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        use_dictionary=[*_leaves(form), *_FEW_VALUES],
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:

        def emit(rows: Rows) -> None:
            check_cancelled()
            writer.write_batch(to_arrow(rows))

        with Batcher(emit, form.batch_codes) as batcher:
            yield batcher


def parquet_bytes(form: Form[Rows], batches: Iterable[Rows]) -> int:
    """The size of a file of these rows."""
    with write_rows(sink := pa.MockOutputStream(), form) as batcher:
        for rows in batches:
            batcher.add(rows)
    return sink.size()


def read_rows(folder: Location, name: str, form: Form[Rows]) -> Iterator[LazyBatch[Rows]]:
    """A lazy batch for each row group of a stored part."""
    metadata = _read(folder, name, form, None, _checked_metadata)
    for group in range(metadata.num_row_groups):
        if metadata.row_group(group).num_rows:
            yield partial(_read, folder, name, form, metadata, partial(_read_group, form, group))


def _checked_metadata(reader: "pq.ParquetFile") -> "pq.FileMetaData":
    """No checksum of Parquet's covers the footer, but it gives the number of rows twice."""
    metadata = reader.metadata
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    if sum(group.num_rows for group in groups) != metadata.num_rows:
        raise ValueError("its footer is damaged")
    return metadata


def _read_group(form: Form[Rows], group: int, reader: "pq.ParquetFile") -> Rows:
    table: pa.Table = reader.read_row_group(group, form.stored, use_threads=False)
    table.validate(full=True)
    lists = sum(map(pa.types.is_list, table.schema.types))
    rows = reader.metadata.row_group(group).num_rows
    if (*table.shape, lists) != (rows, len(form.stored), len(form.lists)):
        raise ValueError("its footer does not match its pages")
    return form.from_arrow(*table.combine_chunks().to_batches())


def _read(
    folder: Location,
    name: str,
    form: Form,
    metadata: "pq.FileMetaData | None",
    take: Callable[["pq.ParquetFile"], T],
) -> T:
    import pyarrow.parquet as pq

    def read(file: Location) -> T:
        with file.filesystem.open_input_file(file.path) as stream:
            words = _leaves(form) if form.words else None
            return take(
                pq.ParquetFile(
                    stream,
                    metadata=metadata,
                    read_dictionary=words,
                    page_checksum_verification=True,
                )
            )

    check_cancelled()
    try:
        return read_part(folder, name, read)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        is_gone = isinstance(error, FileNotFoundError)
        cause = "it has been deleted" if is_gone else redact(str(error))
        raise InputError(f"cannot read the result's part {folder / name}: {cause}") from None


def _leaves(form: Form) -> list[str]:
    """Parquet's names for the columns that hold labels."""
    return [f"{name}.list.element" for name in form.lists]


def _indexed(form: Form, codes: np.ndarray) -> pa.DictionaryArray:
    labels, indices = form.catalog.labels, codes.view(np.int32)
    if len(labels) > _LARGEST_WHOLE_DICTIONARY:
        used, indices = np.empty_like(codes), np.empty_like(indices)
        n_used = _renumber(codes, np.full(len(labels), -1, np.int32), used, indices)
        labels = form.labels(used[:n_used])
    return pa.DictionaryArray.from_arrays(from_numpy(indices), labels, safe=False)


@kernel
def _renumber(codes: ConstUInt32s, index_of: Int32s, used: UInt32s, indices: Int32s) -> int:
    """Number the codes as they first appear, and return how many there are."""
    n_used = 0
    for at, code in enumerate(codes):
        if index_of[code] < 0:
            index_of[code], used[n_used] = n_used, code
            n_used += 1
        indices[at] = index_of[code]
    return n_used
