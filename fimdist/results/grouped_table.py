"""The rows of all groups as one table, with the group columns first."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.keywords import checks_keywords
from fimdist.options import Resources
from fimdist.results.export import data_frames, text
from fimdist.results.export.data_frames import with_keys
from fimdist.results.export.destination import SingleFile
from fimdist.results.itemsets import Itemsets
from fimdist.results.result import Result
from fimdist.results.rules import Rules
from fimdist.runtime.locations import Location
from fimdist.runtime.memory.budget import local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupedContents
from fimdist.store.part_files import parquet_bytes
from fimdist.store.room import require_disk

_ROW_GROUP_BYTES = 16 << 20
# Below this, a group's batch is mostly Python, and threads would only hand the GIL to and fro.
_SMALL_GROUP_ITEMS = 50_000


class GroupedTable(Result):
    _manifest_type = GroupedContents
    _described: GroupedContents

    @property
    def group_by(self) -> tuple[str, ...]:
        return self._described.keys.names

    @property
    def schema(self) -> pa.Schema:
        keys = self._described.keys
        columns = zip(keys.names, (column.type for column in keys.columns), strict=True)
        return pa.schema([*columns, *self._reader.form.schema()])

    @checks_keywords
    def head(self, n: int = 10, *, by: str | None = None) -> pa.Table:
        """The `n` best rows of each group, as `Itemsets.head` and `Rules.head` rank them."""
        return pa.Table.from_batches(self._heads(n, by), self.schema)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All rows, group by group."""

        def converter(group: int, table: Any) -> Callable:
            return lambda rows: with_keys(table._form.to_arrow(rows), self._key(group))

        return self._scan(converter)

    def to_dask(self) -> Any:
        """A lazy Dask DataFrame, for a result of any size."""
        tables = ((t._reader, t._contents.parts, self._key(n)) for n, t in self._tables())
        return data_frames.dask_frame(tables, self.schema)

    def to_mlxtend(self) -> Any:
        """A pandas frame with the group columns, and then those that mlxtend uses."""
        return self._joined_frames(lambda table: table.to_mlxtend(), "mlxtend")

    def _key(self, group: int) -> data_frames.GroupKey:
        keys = self._described.keys
        return {name: column[group] for name, column in zip(keys.names, keys.columns, strict=True)}

    def _table(self, group: int) -> Any:
        return table_of(self._described.members[group], self._reader.home, self._resources)

    def _whole(self) -> Any:
        """A table with the columns, options and totals of all groups, but no parts."""
        return table_of(self._contents, self._reader.home, self._resources)

    def _tables(self) -> Iterator[tuple[int, Any]]:
        """The groups that have rows."""
        members = self._described.members
        return ((n, self._table(n)) for n, member in enumerate(members) if member.by_length)

    def _scan(self, converter: Callable[[int, Any], Callable]) -> Iterator:
        """Each batch of rows, in order, through the function that `converter` gives its group."""
        loaders = (
            (convert, load)
            for group, table in self._tables()
            for convert in [converter(group, table)]
            for part in table._contents.parts
            for load in table._reader.lazy_batches(part)
        )
        is_small = self._contents.items() < _SMALL_GROUP_ITEMS * len(self._described.members)
        threads = 1 if is_small else local_budget(self._resources).workers
        return ordered_map(lambda pair: pair[0](pair[1]()), loaders, threads)

    def _heads(self, n: int, by: str | None) -> Iterator[pa.RecordBatch]:
        self._whole().head(n, by=by)  # The options are checked even if no group has rows.
        for group, table in self._tables():
            yield with_keys(table._form.to_arrow(table._best(n, by)), self._key(group))

    def _leading(self, n: int, *, by: str | None) -> pa.Table:
        """At most `n` rows: an equal number of the best of each group, as far as that goes."""
        each = max(1, n // len(self._described.members))
        return pa.Table.from_batches(islice(self._heads(each, by), n), self.schema)

    def _frame_of(self, container: type) -> Any:
        return self._joined_frames(lambda table: table._frame_of(container), "pandas")

    def _joined_frames(self, frame_of: Callable[[Any], Any], library: str) -> Any:
        data_frames.require_room(self._contents, self.schema, library)
        frames = [frame_of(table) for _, table in self._tables()] or [frame_of(self._whole())]
        import pandas as pd

        keys, rows = self._described.keys, [each.rows() for each in self._described.members]
        groups = from_numpy(np.repeat(np.arange(len(rows)), rows))
        columns = pa.Table.from_arrays(keys.columns, keys.names).take(groups).to_pandas()
        return pd.concat([columns, pd.concat(frames, ignore_index=True)], axis=1)

    def _ranked(self, by: str | None) -> Iterator[pa.RecordBatch]:
        if not self.by_length:
            yield pa.RecordBatch.from_pylist([], self.schema)
        for group, table in self._tables():
            yield from (with_keys(rows, self._key(group)) for rows in table._ranked(by))

    def _text(self, file: SingleFile) -> Iterable:
        header, format_for = text.grouped(file.suffix, self._reader.form, self.group_by)
        keys = self._described.keys.rows()

        def converter(group: int, table: Any) -> Callable:
            return format_for(keys[group]).writer(table._form)

        self._require_disk(
            file.location, lambda n, t, rows: sum(map(len, map(converter(n, t), rows)))
        )
        return chain([header.encode()], self._scan(converter))

    def _page(self) -> bytes:
        from fimdist.results.report.page import render

        keys = self._described.keys.rows()
        sections = [self._table(group)._section(key) for group, key in enumerate(keys)]
        return render(sections, list(self.group_by), self._contents)

    def _write_parquet(self, stream: Any, place: Location | None) -> None:
        import pyarrow.parquet as pq

        self._require_parquet_room(place)
        waiting, nbytes = [], 0
        options = {"write_statistics": list(self.group_by), "write_page_checksum": True}
        with pq.ParquetWriter(stream, self.schema, **options) as writer:
            for batch in self.batches():
                waiting.append(batch)
                if (nbytes := nbytes + batch.nbytes) > _ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(waiting))
                    waiting, nbytes = [], 0
            writer.write_table(pa.Table.from_batches(waiting, self.schema))

    def _require_parquet_room(self, place: Location | None) -> None:
        self._require_disk(place, lambda _, table, rows: parquet_bytes(table._form, rows))

    def _require_disk(
        self, place: Location | None, size_of: Callable[[int, Any, list], int]
    ) -> None:
        """Judged by the group with the most items, whose sample is scaled up to all of them."""
        if place:
            group = int(np.argmax([float(member.items()) for member in self._described.members]))
            table = self._table(group)
            batches = chain.from_iterable(map(table._reader.read, table._contents.parts))
            require_disk(place, self._contents.items(), batches, partial(size_of, group, table))


def table_of(contents: Contents, home: Any, resources: Resources) -> Itemsets | Rules:
    return (Itemsets if contents.kind == "itemsets" else Rules)(contents, home, resources)
