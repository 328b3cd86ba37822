"""The result of `group_by`: itemsets or rules for each group."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.keywords import takes_fields_of
from fimdist.core.wording import counted
from fimdist.errors import InputError, OptionError
from fimdist.jobs.groups.each import GroupJob, plan_bundles, run_each
from fimdist.options import Resources
from fimdist.results.grouped_table import GroupedTable, table_of
from fimdist.results.itemsets import Itemsets
from fimdist.results.rules import Rules
from fimdist.results.table import Table
from fimdist.rules.selection import Selection
from fimdist.runtime.locations import Location
from fimdist.runtime.run import Run
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupedContents
from fimdist.store.manifest import Manifest

if TYPE_CHECKING:
    from fimdist.jobs.filter.conditions import Conditions
    from fimdist.jobs.filter.filtering import Filter

_BYTES_PER_ITEM = 40  # that a job takes for each item in a group's rows
_FOR_ONE_GROUP = {
    *("count_of", "evaluate", "matches", "match_batches", "transform"),
    *("recommend", "recommend_batches", "score"),
}


class Groups(GroupedTable, Mapping):
    """A mapping from each group's key, in ascending order, to its `Itemsets` or `Rules`.

    With several `group_by` columns a key is a tuple. The methods work on all groups, and their
    tables have the group columns first.
    """

    _checksum: bytes | None = None  # of the manifest, if the result is in a folder

    __eq__ = object.__eq__  # Mapping's would open every group.
    __hash__ = object.__hash__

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
        return whole._rules(self, Groups, self._derive, selection, out, overwrite, how)

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        keys = self._described.keys.rows()
        return {key if len(key) > 1 else key[0]: group for group, key in enumerate(keys)}

    @cached_property
    def _opened(self) -> dict[int, Any]:
        return {}

    def _preview(self, n: int) -> pa.Table:
        return self.overview()[:n]

    def _title(self) -> str:
        return (
            f"{self._contents.rows():,} {self._contents.kind} from {self.n_transactions:,} "
            f"transactions, in {counted(len(self), 'group')} "
            f"by {', '.join(self.group_by)}"
        )

    def _copy(self, run: Run) -> GroupedContents:
        run.remember("it fits", lambda: self._require_parquet_room(run.storage.parts))
        self._described.keys.folders()  # A key that no folder can name is refused before the work.
        return self._on_each(Table._copy, run)

    def _derive(self, selection: Selection, run: Run) -> GroupedContents:
        return self._on_each(partial(_derive, selection), run)

    def _checked(self, wanted: "Conditions") -> "Filter":
        if wanted.where is not None:
            from fimdist.sources.prepare.sql.expression import Expression

            keys = set(map(str.casefold, self.group_by))
            for column in Expression.parse("where", wanted.where).columns:
                if column.casefold() in keys:
                    raise OptionError(
                        f"where looks at a row's numbers, and {column} is the key of its group; "
                        "choose a group with groups[key], or mine with read(where=...)"
                    )
        return super()._checked(wanted)

    def _filter(self, checked: "Filter", run: Run) -> GroupedContents:
        after, filtered = checked.after, self._on_each(partial(_filter, checked.wanted), run)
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


def _tables_of(members: dict[int, Contents], home: Any) -> Iterator[tuple[int, Any]]:
    return ((group, table_of(each, home, Resources())) for group, each in members.items())


def _derive(selection: Selection, itemsets: Itemsets, run: Run) -> Contents:
    return itemsets._derive(selection, run)


def _filter(wanted: "Conditions", table: Itemsets | Rules, run: Run) -> Contents:
    """A group that was mined at a count above `min_count` keeps its rows, and is no error."""
    if wanted.min_count:
        wanted = replace(wanted, min_count=max(wanted.min_count, table.min_count))
    return table._checked(wanted).run(run)
