"""What `where` rules out unread: files by their Hive folders, row groups by their statistics."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fimdist.core.arrow import from_strings
from fimdist.core.labels.encoding import is_text, plain
from fimdist.sources.formats.file import File
from fimdist.sources.infer.sample import fold
from fimdist.sources.piece import Piece
from fimdist.sources.prepare.conversion import constants
from fimdist.sources.prepare.sql.expression import Expression

if TYPE_CHECKING:
    import pyarrow.parquet as pq

_SAMPLE_ITEMS = 1 << 12


class FolderFilter:
    """Gives those of some files whose rows may meet a condition."""

    def __init__(self, where: Expression, open_file: Callable[[File], Piece | None]) -> None:
        self._where, self._open_file = where, open_file
        self._allows = cache(self._may_hold)
        self._trusted = False

    def __call__(self, files: list[File]) -> list[File]:
        kept = [file for file in files if self._allows(self._cells(file))]
        if len(kept) == len(files):
            return files
        sample = max(kept or files, key=lambda file: file.size)
        self._trusted = self._trusted or self._folders_give_the_cells(sample)
        # With none left, one is still read, so that the run ends as any other without rows.
        return (kept or [sample]) if self._trusted else files

    def _cells(self, file: File) -> tuple[tuple[str, str], ...]:
        """An empty one says nothing: a Delta table has those for all its other columns."""
        known = {fold(name): cell for name, cell in file.constants.items() if cell}
        return tuple((c, known[fold(c)]) for c in self._where.columns if fold(c) in known)

    def _may_hold(self, cells: tuple[tuple[str, str], ...]) -> bool:
        return self._where.may_hold({column: from_strings([cell]) for column, cell in cells})

    def _folders_give_the_cells(self, file: File) -> bool:
        """False if the file stores a column of a folder's name, whose cells then count instead."""
        piece = self._open_file(file)
        if piece is None or (frame := next(piece.frames(_SAMPLE_ITEMS), None)) is None:
            return False
        read = {fold(piece.layout.names[at]): cells for at, cells in frame.consulted.items()}
        return all(
            set(plain(read[fold(column)]).to_pylist()) == {cell}
            for column, cell in self._cells(file)
        )


def groups_that_may_match(parquet: "pq.ParquetFile", where: Expression) -> list[int]:
    paths, schema = enumerate(parquet.reader.column_paths), parquet.schema_arrow
    leaves = {path[0]: leaf for leaf, path in paths if len(path) == 1 and path[0] in where.columns}
    kept = []
    for number in range(parquet.num_row_groups):
        group, extremes = parquet.metadata.row_group(number), {}
        for name, leaf in leaves.items():
            with suppress(ValueError, OverflowError):  # They are cut short, or out of range.
                if found := _extremes(group.column(leaf).statistics, schema.field(name).type):
                    extremes[name] = found
        if where.may_hold(extremes):
            kept.append(number)
    return kept


def _extremes(statistics: Any, kind: pa.DataType) -> pa.Array | None:
    """The least and the greatest value, where they compare as the column's cells do."""
    if statistics is None or not statistics.has_min_max:
        return None
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    least, greatest = both = [statistics.min, statistics.max]
    if is_text(kind):
        return from_strings(both) if least else None  # Empty text is NULL, so it bounds nothing.
    if pa.types.is_signed_integer(kind) or kind in (pa.float32(), pa.float64()):
        return constants(both).cast(kind) if least <= greatest else None  # not for NaN
    return constants(list(map(_in_utc, both))) if isinstance(least, date) else None


def _in_utc(moment: date) -> datetime:
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time())
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    return datetime.combine(moment.date(), moment.time())
