"""Pieces of Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from fimdist.sources.batch import BYTES_PER_ITEM
from fimdist.sources.formats.columnar import ColumnarPiece, file_layout
from fimdist.sources.formats.file import File
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import SAMPLE_ROWS
from fimdist.sources.piece import rows_per_frame
from fimdist.sources.prepare.frame import item_type

# For all columns together. Without buffers, Arrow's reader holds whole column chunks.
_BUFFER_BYTES = 2 << 20
_LEAST_BUFFER_BYTES = 1 << 12
# A column chunk that is larger than this a value, beside its dictionary, has stopped using it.
_BYTES_PER_CODE, _DICTIONARY_BYTES = 3, 2 << 20
_LONG_STRING_BYTES = 64
# Rows may be this many times the mean size before one step is too large. Each step of a column of
# strings with a dictionary copies that, so those take fewer.
_STEPS, _CODED_STEPS = 32, 8


class ParquetPiece(ColumnarPiece):
    def _read(self, raw: pa.NativeFile, names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        whole, layout = _open(raw), self.layout
        leaves = _leaves(whole, names)
        codable = _leaves(whole, layout.names_of([*layout.items, *layout.preparation.consulted]))
        buffer_size = max(_BUFFER_BYTES // len(names), _LEAST_BUFFER_BYTES)
        reader, was_coded = whole, None
        for number in self.groups:
            group = whole.metadata.row_group(number)
            chunks = {leaf: group.column(leaf) for leaf in leaves}
            # Arrow's dictionary would grow with every new string of a chunk that has none.
            coded = [
                leaf
                for leaf, chunk in chunks.items()
                if _is_coded(chunk) and (leaf in codable or _has_long_strings(chunk))
            ]
            if coded != was_coded:
                reader, was_coded = _open(raw, buffer_size, whole.metadata, coded), coded
            items = sum(map(_items_in, chunks.values()))
            rows = rows_per_frame(self.layout, size, items / max(1, group.num_rows))
            steps = (
                max(_steps(c, group.num_rows, leaf in coded) for leaf, c in chunks.items())
                if items > size
                else 1
            )
            batches = reader.iter_batches(-(-rows // steps), [number], names, use_threads=False)
            yield from _joined(batches, rows, size * BYTES_PER_ITEM) if steps > 1 else batches

    def _count_rows(self, raw: pa.NativeFile, groups: range) -> int:
        metadata = _open(raw).metadata
        return sum(metadata.row_group(number).num_rows for number in groups)


def open_parquet(file: File, hints: Hints) -> ParquetPiece:
    with file.reading(), file.open_raw() as raw:
        parquet = _open(raw)
        head = parquet.iter_batches(SAMPLE_ROWS, use_threads=False)
        layout, schema = file_layout(file, hints, parquet.schema_arrow, head)
    metadata, groups = parquet.metadata, list(range(parquet.num_row_groups))
    if where := layout.preparation.where:
        from fimdist.sources.formats.skipping import groups_that_may_match

        groups = groups_that_may_match(parquet, where)
    rows = sum(metadata.row_group(at).num_rows for at in groups)
    leaves = _leaves(parquet, layout.names_of(layout.items[:1]))
    values = sum(metadata.row_group(at).column(leaf).num_values for at in groups for leaf in leaves)
    size = max(values, rows * len(layout.items))
    kind = item_type(layout, schema.types)
    return ParquetPiece(layout, kind, size, file, groups, metadata.num_rows - rows)


def _open(
    raw: pa.NativeFile,
    buffer_size: int = _LEAST_BUFFER_BYTES,
    metadata: pq.FileMetaData | None = None,
    coded: list[int] | None = None,
) -> pq.ParquetFile:
    """The `coded` leaves are read as dictionaries."""
    return pq.ParquetFile(
        raw,
        metadata=metadata,
        read_dictionary=coded,
        buffer_size=buffer_size,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _leaves(parquet: pq.ParquetFile, names: list[str]) -> list[int]:
    """The physical columns that hold these columns' values."""
    wanted = set(names)
    return [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in wanted]


def _is_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    limit = _BYTES_PER_CODE * chunk.num_values + _DICTIONARY_BYTES
    return chunk.has_dictionary_page and chunk.total_uncompressed_size <= limit


def _has_long_strings(chunk: pq.ColumnChunkMetaData) -> bool:
    """Writers leave out the statistics of strings that are too long for them."""
    if chunk.physical_type != "BYTE_ARRAY":
        return False
    known = chunk.is_stats_set and chunk.statistics.has_min_max
    return not known or len(chunk.statistics.max_raw) >= _LONG_STRING_BYTES


def _steps(chunk: pq.ColumnChunkMetaData, rows: int, coded: bool) -> int:
    """In how many steps to read a frame. The file tells only the mean size of its rows."""
    is_text = chunk.physical_type == "BYTE_ARRAY"
    if is_text and coded:
        return _CODED_STEPS if chunk.num_values > rows else 1
    has_long_text = is_text and chunk.total_uncompressed_size > _LONG_STRING_BYTES * rows
    return _STEPS if chunk.num_values > rows or has_long_text else 1


def _joined(steps: Iterator[pa.RecordBatch], rows: int, max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Batches of so many rows, or of fewer where the rows are larger than the mean."""
    held, held_rows, held_bytes = [], 0, 0
    for step in steps:
        held.append(step)
        held_rows, held_bytes = held_rows + len(step), held_bytes + step.get_total_buffer_size()
        if held_rows >= rows or held_bytes >= max_bytes:
            yield pa.concat_batches(held) if len(held) > 1 else step
            held, held_rows, held_bytes = [], 0, 0
    if held:
        yield pa.concat_batches(held)


def _items_in(chunk: pq.ColumnChunkMetaData) -> int:
    return chunk.num_values + chunk.total_uncompressed_size // BYTES_PER_ITEM
