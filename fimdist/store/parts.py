"""The parts of a result, as tasks write them and as tables read them back.

With an `out` folder a part is a Parquet file in it. Otherwise it is a spill of coded rows, or of
whole families of itemsets, which are spelled out only when somebody asks.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any, Generic, NamedTuple

import numpy as np

from fimdist.core.coded import Batcher, CodedItemsets, Rows, lengths, to_block
from fimdist.engines.families import Families
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.locations import Location
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run
from fimdist.runtime.spill.batches import spill_joined
from fimdist.runtime.spill.blocks import Block
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage
from fimdist.store.catalog import Catalog
from fimdist.store.part_files import read_rows, write_rows
from fimdist.store.rows.forms import Form, ItemsetForm, LazyBatch
from fimdist.store.summary import Summary

Part = str | Spill | list[Block]
"""A file's name; a spill; or, in a table that was pickled, the blocks of a spill."""


class Mined(NamedTuple):
    summary: Summary
    catalog: Catalog
    parts: list[Part]


@recorded
class WrittenPart(NamedTuple):
    part: Any  # a `Part`, or None if the task had no row
    by_length: dict[int, int]


class ItemsetWriter(ExitStack):
    """Takes one task's families. After the `with`, `part` is None if there were none."""

    def __init__(self, storage: Storage, name: str, catalog: Catalog) -> None:
        super().__init__()
        self._storage, self._name, self._catalog = storage, name, catalog
        self._spill: SpillWriter | None = None
        self._file: tuple[str, ItemsetForm, Batcher[CodedItemsets]] | None = None

    @property
    def part(self) -> Part | None:
        return self._file[0] if self._file else self._spill.spill if self._spill else None

    def add(self, families: Families) -> None:
        """Add families, whose arrays the caller must not change afterwards."""
        if not len(families.counts):
            return
        if self._storage.durable:
            self._file = self._file or self._open_file()
            _, form, rows = self._file
            for load in form.lazy_batches(to_block(families)):
                rows.add(load())
        else:
            self._spill = self._spill or self.enter_context(self._storage.spill(self._name))
            self._spill.add(0, *to_block(families))

    def _open_file(self) -> tuple[str, ItemsetForm, Batcher[CodedItemsets]]:
        form, file = ItemsetForm(self._catalog), self.enter_context(self._storage.part(self._name))
        return file.name, form, self.enter_context(write_rows(file.stream, form))


def write_part(form: Form[Rows], storage: Storage, name: str, rows: Iterable[Rows]) -> Part | None:
    """A part of these batches, or None if they hold no row."""
    filled = (batch for batch in rows if len(batch.counts))
    if (first := next(filled, None)) is None:
        return None
    if storage.durable:
        return write_file(form, storage, name, chain([first], filled))
    return spill_joined(storage, name, chain([first], filled), form.batch_codes)


def write_counted(
    form: Form[Rows], storage: Storage, name: str, rows: Iterable[Rows]
) -> WrittenPart:
    """As `write_part`, with the number of rows of each length."""
    by_length: Counter[int] = Counter()

    def counted() -> Iterator[Rows]:
        for batch in rows:
            check_cancelled()
            by_length.update(rows_by_length(batch))
            yield batch

    return WrittenPart(write_part(form, storage, name, counted()), by_length)


def gather_parts(written: Sequence[WrittenPart]) -> tuple[list[Part], dict[int, int]]:
    """The parts that some tasks wrote, and the number of their rows of each length."""
    return [each.part for each in written if each.part], total_by_length(written)


def total_by_length(tallied: Iterable[Any]) -> dict[int, int]:
    """The sum of their `by_length`."""
    total: Counter[int] = Counter()
    for each in tallied:
        total.update(each.by_length)
    return dict(sorted(total.items()))


def rows_by_length(rows: tuple) -> Counter[int]:
    return Counter({k: n for k, n in enumerate(np.bincount(lengths(rows)).tolist()) if n})


def write_file(form: Form[Rows], storage: Storage, name: str, rows: Iterable[Rows]) -> str:
    with storage.part(name) as file, write_rows(file.stream, form) as batcher:
        for batch in rows:
            batcher.add(batch)
    return file.name


class PartReader(Generic[Rows]):
    """Reads parts from their `home`: a result folder, or the storage of the run that made them."""

    def __init__(self, form: Form[Rows], home: Any) -> None:
        self.form: Form[Rows] = form
        self.home = home

    def lazy_batches(self, part: Part) -> Iterator[LazyBatch[Rows]]:
        if isinstance(part, str):
            return read_rows(self.home, part, self.form)
        return chain.from_iterable(map(self.form.lazy_batches, self.blocks(part)))

    def blocks(self, part: Spill | list[Block]) -> Iterable[Block]:
        return self.home.read([part]) if isinstance(part, Spill) else part

    def read(self, part: Part) -> Iterator[Rows]:
        return (load() for load in self.lazy_batches(part))

    def share(self, parts: list[Part], run: Run) -> tuple["PartReader[Rows]", list[Part]]:
        """The same rows, where the workers of `run` can read them."""
        if isinstance(self.home, Location):
            run.require_visible([self.home])
        elif not run.local and self.home.shared_bytes:  # They may lie in this process's memory.
            return PartReader(self.form, run.storage), [
                self._copy(part, run.storage) for part in parts
            ]
        return self, parts

    def _copy(self, part: Part, storage: Storage) -> Spill:
        with storage.spill("copy") as writer:
            for block in self.home.read([part]):
                writer.add(0, *block)
        return writer.spill
