"""What Parquet and Arrow IPC files share: a piece is a run of row groups or record batches."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import pyarrow as pa

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import typed_layout
from fimdist.sources.infer.layout import Layout
from fimdist.sources.piece import Piece, even_parts, even_ranges
from fimdist.sources.prepare.frame import Frame


@dataclass(frozen=True)
class ColumnarPiece(Piece):
    file: File
    groups: Sequence[int]
    skipped: int = 0  # the rows of the file's other groups

    @property
    def rows_skipped(self) -> int:
        return self.skipped

    def split(self, count: int) -> Sequence[Self]:
        return [
            replace(
                self,
                size=self.size * len(part) // len(self.groups),
                groups=self.groups[part.start : part.stop],
            )
            for part in even_ranges(range(len(self.groups)), count)
        ]

    def frames(self, max_items: int) -> Iterator[Frame]:
        names, done = self.layout.names_of(self.layout.columns), 0
        with self.file.reading(), self.file.open_raw() as raw:
            for batch in self._read(raw, names, max_items):
                for first, columns in even_parts(
                    _with_constants(batch, self.file, names), max_items
                ):
                    yield Frame.of(self.layout, columns, partial(self._locate, done + first))
                done += len(batch)

    def _locate(self, done: int, row: int) -> str:
        with self.file.reading(), self.file.open_raw() as raw:
            row += done
            for group in self.groups:
                if row < (rows := self._count_rows(raw, range(group, group + 1))):
                    break
                row -= rows
            return f"{self.file.name}, row {self._count_rows(raw, range(group)) + row + 1}"

    @abstractmethod
    def _read(self, raw: pa.NativeFile, names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        """At least those of the named columns that the file holds."""

    @abstractmethod
    def _count_rows(self, raw: pa.NativeFile, groups: range) -> int:
        """The rows of these groups. That may mean reading them, so only error messages ask."""


def file_layout(
    file: File, hints: Hints, schema: pa.Schema, head: Iterator[pa.RecordBatch]
) -> tuple[Layout, pa.Schema]:
    """The layout, and the schema with the columns of the Hive folders."""
    for name in file.constants:
        schema = schema if name in schema.names else schema.append(pa.field(name, pa.string()))

    def first_rows() -> list[pa.Array]:
        batch = next(filter(len, head), None)
        return _with_constants(batch, file, schema.names) if batch else [pa.nulls(0)] * len(schema)

    layout = typed_layout(file.name, schema, first_rows, hints)
    for name in layout.names_of(layout.columns):
        if len(schema.get_all_field_indices(name)) > 1:  # Arrow reads columns by name.
            raise InputError(f"{file.name} has several columns named {name!r}; rename them")
    return layout, schema


def _with_constants(batch: pa.RecordBatch, file: File, names: list[str]) -> list[pa.Array]:
    """The named columns, from the file or else from its Hive folders."""
    stored = dict(zip(batch.schema.names, batch.columns, strict=True))
    return [stored[name] if name in stored else file.constant(name, len(batch)) for name in names]
