"""The result of `group_by`: itemsets or rules for each group."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.keywords import checks_keywords, takes_fields_of
from fimdist.core.wording import counted
from fimdist.errors import InputError, OptionError
from fimdist.jobs.groups.each import GroupJob, plan_bundles, run_each
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import Resources
from fimdist.results.export import data_frames, text
from fimdist.results.export.data_frames import with_keys
from fimdist.results.export.destination import SingleFile
from fimdist.results.export.room import require_disk
from fimdist.results.itemsets import Itemsets
from fimdist.results.result import Result
from fimdist.results.rules import Rules
from fimdist.results.table import Table
from fimdist.rules.selection import Selection
from fimdist.runtime.locations import Location
from fimdist.runtime.memory.budget import local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.runtime.run import Run
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupedContents
from fimdist.store.manifest import Manifest
from fimdist.store.part_files import parquet_bytes

if TYPE_CHECKING:
    from fimdist.jobs.filter.conditions import Conditions

_BYTES_PER_ITEM = 40  # that a job takes for each item in a group's rows
_FOR_ONE_GROUP = {
    *("count_of", "evaluate", "matches", "match_batches", "transform"),
    *("recommend", "recommend_batches", "score"),
}
_ROW_GROUP_BYTES = 16 << 20


class Groups(Result, Mapping):
    """A mapping from each group's key, in ascending order, to its `Itemsets` or `Rules`.

    With several `group_by` columns a key is a tuple. The methods work on all groups, and their
    tables have the group columns first.
    """

    _manifest_type = GroupedContents
    _described: GroupedContents
    _checksum: bytes | None = None  # of the manifest, if the result is in a folder

    __eq__ = object.__eq__  # Mapping's would open every group.
    __hash__ = object.__hash__

    @property
    def group_by(self) -> tuple[str, ...]:
        return self._described.keys.names

    def __len__(self) -> int:
        return len(self._described.members)

    def __iter__(self) -> Iterator:
        return iter(self._numbers)

    def __getitem__(self, key: Any) -> Any:
        """As for items, the number 7 also finds the text "7"."""
        as_text = tuple(map(str, key)) if isinstance(key, tuple) else str(key)
        if (group := self._numbers.get(key, self._numbers.get(as_text))) is None:
            raise KeyError(key)
        if group not in self._opened:
            table = self._table(group)
            self._opened[group] = self._standing_for(key, table) if self._checksum else table
        return self._opened[group]

    if not TYPE_CHECKING:  # Or any attribute would pass the type check.

        def __getattr__(self, name: str) -> Any:
            if name in _FOR_ONE_GROUP:
                raise AttributeError(f"{name}() takes one group, as in groups[key].{name}(...)")
            return super().__getattr__(name)

    def overview(self) -> pa.Table:
        """A row for each group: its key, `transactions`, `min_count` and the number of its rows."""
        _, keys, members = self._described
        figures = [
            (each.summary.transactions, each.summary.min_count, each.rows()) for each in members
        ]
        columns = map(from_numpy, np.array(figures, np.int64).T)
        names = [*keys.names, "transactions", "min_count", self._contents.kind]
        return pa.Table.from_arrays([*keys.columns, *columns], names)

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

    @takes_fields_of(Selection)
    def rules(
        self, *, out: str | os.PathLike | None = None, overwrite: bool = False, **how: Any
    ) -> "Groups":
        """Each group's rules. The options are those of `Itemsets.rules`."""
        if not isinstance(whole := self._whole(), Itemsets):
            raise OptionError("these groups hold rules already; narrow them with filter()")
        selection = Selection(
            **{f.name: how.pop(f.name) for f in fields(Selection) if f.name in how}
        )
        whole._require_subset_counts()
        remark_on_infrequent(selection.named, whole.catalog.labels)
        rules = self.produce(
            partial(self._on_each, partial(_derive, selection)),
            replace(self._resources, **how),
            out=out,
            overwrite=overwrite,
            identity=lambda: self._identity() | {"options": selection.as_record()},
        )
        if not rules.by_length and max(self.by_length, default=0) > 1:
            selection.remark_on_default_confidence()
        return rules

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        keys = self._described.keys.rows()
        return {key if len(key) > 1 else key[0]: group for group, key in enumerate(keys)}

    @cached_property
    def _opened(self) -> dict[int, Any]:
        return {}

    def _key(self, group: int) -> data_frames.GroupKey:
        keys = self._described.keys
        return {name: column[group] for name, column in zip(keys.names, keys.columns, strict=True)}

    def _table(self, group: int) -> Any:
        return _table_of(self._described.members[group], self._reader.home, self._resources)

    def _whole(self) -> Any:
        """A table with the columns, options and totals of all groups, but no parts."""
        return _table_of(self._contents, self._reader.home, self._resources)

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
        threads = local_budget(self._resources).workers
        return ordered_map(lambda pair: pair[0](pair[1]()), loaders, threads)

    def _heads(self, n: int, by: str | None) -> Iterator[pa.RecordBatch]:
        self._whole().head(n, by=by)  # The options are checked even if no group has rows.
        for group, table in self._tables():
            yield with_keys(table._form.to_arrow(table._best(n, by)), self._key(group))

    def _leading(self, n: int, *, by: str | None) -> pa.Table:
        """At most `n` rows: an equal number of the best of each group, as far as that goes."""
        each = max(1, n // len(self))
        return pa.Table.from_batches(islice(self._heads(each, by), n), self.schema)

    def _preview(self, n: int) -> pa.Table:
        return self.overview()[:n]

    def _title(self) -> str:
        return (
            f"{self._contents.rows():,} {self._contents.kind} from {self.n_transactions:,} "
            f"transactions, in {counted(len(self), 'group')} "
            f"by {', '.join(self.group_by)}"
        )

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
        with pq.ParquetWriter(stream, self.schema, write_page_checksum=True) as writer:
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
            require_disk(place, self._contents, batches, partial(size_of, group, table))

    def _copy(self, run: Run) -> GroupedContents:
        run.remember("it fits", lambda: self._require_parquet_room(run.storage.parts))
        self._described.keys.folders()  # A key that no folder can name is refused before the work.
        return self._on_each(Table._copy, run)

    def _filter(self, wanted: "Conditions", run: Run) -> GroupedContents:
        from fimdist.jobs.filter.outcome import describe

        after, filtered = (
            describe(self._contents, wanted),
            self._on_each(partial(_filter, wanted), run),
        )
        support = {"min_support": after.options["min_support"] or self.options["min_support"]}
        whole = filtered.whole._replace(options=after.options | support, history=after.history)
        return filtered._replace(whole=whole)

    def _on_each(self, job: GroupJob, run: Run) -> GroupedContents:
        """What a function of a table and a run gives for each group."""
        reader, parts = self._reader.share(self._described.parts, run)
        _, keys, members = self._described.with_parts(parts)
        sizes = np.array([float(member.items()) for member in members]) * _BYTES_PER_ITEM
        bundles = run.remember("bundles", lambda: plan_bundles(sizes, run))
        inputs = [
            partial(_tables_of, {n: members[n] for n in g}, reader.home) for g in bundles.ranges()
        ]
        found = run_each(job, keys, bundles, inputs, run)
        return GroupedContents.of(keys, found, self.summary, self._contents.catalog)

    @classmethod
    def _from_manifest(cls, folder: Location, manifest: Manifest, resources: Resources) -> Self:
        groups = super()._from_manifest(folder, manifest, resources)
        groups._checksum = manifest["checksum"]
        return groups

    def _following(self, folder: Location, checksum: bytes) -> Self:
        self._checksum = checksum
        return super()._following(folder, checksum)

    def _standing_for(self, key: Any, table: Any) -> Any:
        """The group's table, which follows an overwrite for as long as its key is there."""

        def with_successor(table: Any) -> Any:
            table._version_of = successor
            return table

        def successor(manifest: Manifest) -> Any:
            if key not in (later := self._version_of(manifest)):
                raise InputError(f"{self._reader.home} no longer has the group {key!r}")
            return with_successor(later[key]._follower.state()[0])

        return with_successor(table)._following(self._reader.home, self._checksum)


def _table_of(contents: Contents, home: Any, resources: Resources) -> Itemsets | Rules:
    return (Itemsets if contents.kind == "itemsets" else Rules)(contents, home, resources)


def _tables_of(members: dict[int, Contents], home: Any) -> Iterator[tuple[int, Any]]:
    return ((group, _table_of(each, home, Resources())) for group, each in members.items())


def _derive(selection: Selection, itemsets: Itemsets, run: Run) -> Contents:
    return itemsets._derive(selection, run)


def _filter(wanted: "Conditions", table: Itemsets | Rules, run: Run) -> Contents:
    """A group that was mined at a count above `min_count` keeps its rows, and is no error."""
    if wanted.min_count:
        wanted = replace(wanted, min_count=max(wanted.min_count, table.min_count))
    return table._filter(wanted, run)
