"""Pieces of Arrow IPC files, also known as Feather 2."""

from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa

from fimdist.sources.batch import BYTES_PER_ITEM
from fimdist.sources.formats.columnar import ColumnarPiece, file_layout
from fimdist.sources.formats.file import File
from fimdist.sources.hints import Hints
from fimdist.sources.memory.tables import count_items
from fimdist.sources.piece import rows_per_frame
from fimdist.sources.prepare.frame import item_type


class IpcPiece(ColumnarPiece):
    def _read(self, raw: pa.NativeFile, names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        for batch in _batches(_open(raw, names), self.groups):
            items = count_items(batch.columns) + batch.nbytes // BYTES_PER_ITEM
            rows = rows_per_frame(self.layout, size, items / len(batch))
            yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))

    def _count_rows(self, raw: pa.NativeFile, groups: range) -> int:
        return sum(map(len, map(_open(raw).get_batch, groups)))


def open_ipc(file: File, hints: Hints) -> IpcPiece:
    """The file lists no sizes, so its first record batch stands for the others."""
    with file.reading(), file.open_raw() as raw:
        reader = _open(raw)
        groups = range(reader.num_record_batches)
        first = list(islice(_batches(reader, groups), 1))
        layout, schema = file_layout(file, hints, reader.schema, iter(first))
    stored = [column for column in layout.items if column < len(reader.schema)]
    items = count_items([batch.column(column) for batch in first for column in stored])
    return IpcPiece(layout, item_type(layout, schema.types), items * len(groups), file, groups)


def _open(raw: pa.NativeFile, names: list[str] | None = None) -> pa.RecordBatchFileReader:
    """A reader of the named columns, or of all."""
    wanted = set(names or ())
    fields = [at for at, name in enumerate(pa.ipc.open_file(raw).schema.names) if name in wanted]
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    return pa.ipc.open_file(raw, options=options)


def _batches(reader: pa.RecordBatchFileReader, groups: Iterable[int]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, map(reader.get_batch, groups)):
        batch.validate(full=True)  # Arrow checks no offsets as it reads, and kernels trust them.
        yield batch
