"""A result that is one table, as `Itemsets` and `Rules` are."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import Rows, no_rows, split
from fimdist.core.extras import import_extra
from fimdist.core.keywords import checks_keywords
from fimdist.options import Resources, whole_number
from fimdist.results.export import data_frames
from fimdist.results.export.containers import Containers, collector_paused
from fimdist.results.export.destination import SingleFile
from fimdist.results.export.text import TEXT_FORMATS
from fimdist.results.report.section import Section
from fimdist.results.result import Result
from fimdist.runtime.locations import Location
from fimdist.runtime.memory.budget import local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.runtime.run import Run, RunReport, Task
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.part_files import parquet_bytes, write_rows
from fimdist.store.parts import Part, PartReader, write_part
from fimdist.store.room import require_disk
from fimdist.store.rows import ranking
from fimdist.store.rows.forms import Form

T = TypeVar("T")

# A repr stays quick: past this many rows it shows the first ones, not the best.
_MOST_ROWS_RANKED_FOR_REPR = 10**7
_XML_PER_CODE = 16  # A workbook's XML takes about so many times the memory of a batch.


@checks_keywords
class Table(Result, Generic[Rows]):
    """Rows of one form, over one catalog of items."""

    def __init__(
        self,
        contents: Contents,
        home: Location | Storage,
        resources: Resources,
        run_report: RunReport | None = None,
    ) -> None:
        super().__init__(contents, home, resources, run_report)
        self.catalog = contents.catalog
        self.min_count = contents.summary.min_count
        self._form: Form[Rows] = self._reader.form

    def head(self, n: int = 10, *, by: str | None = None) -> pa.Table:
        """The `n` best rows by a column: by default "count" for itemsets, and "lift" for rules.

        The best p-value is the smallest. Ties go to the shorter row, then to the smaller labels.
        """
        return pa.Table.from_batches([self._form.to_arrow(self._best(n, by))])

    def __len__(self) -> int:
        return self._contents.rows()

    @property
    def schema(self) -> pa.Schema:
        return self._form.schema()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All rows, a few megabytes at a time."""
        return self._scan(self._form.to_arrow)

    def to_dask(self) -> Any:
        """A lazy Dask DataFrame, for a result of any size."""
        return data_frames.dask_frame([(self._reader, self._contents.parts, {})], self.schema)

    def _preview(self, n: int) -> pa.Table:
        if len(self) <= _MOST_ROWS_RANKED_FOR_REPR:
            return self.head(n)
        return pa.Table.from_batches([next(self.batches()).slice(0, n)])

    def _scan(self, function: Callable[[Rows], T]) -> Iterator[T]:
        """`function` of each batch of rows, in order, worked out on all cores."""
        loaders = chain.from_iterable(map(self._reader.lazy_batches, self._contents.parts))
        threads = local_budget(self._resources).workers
        return ordered_map(lambda load: function(load()), loaders, threads)

    @abstractmethod
    def _scores(self, by: str | None) -> ranking.Scores[Rows]:
        """What ranks the rows by a column; by default, in the way that suits this kind of row."""

    def _best(self, n: int, by: str | None) -> Rows:
        rows, scores = no_rows(self._form.coded), self._scores(by)
        if n == 0:
            return rows
        n = whole_number("n", n)
        leaders = self._scan(lambda batch: ranking.leading(batch, scores, n))
        return ranking.best(chain([rows], leaders), scores, n)

    def _ranked(self, by: str | None) -> Iterator[pa.RecordBatch]:
        """All rows, best first. They are held in their coded form meanwhile."""
        for rows in split(self._best(len(self), by), self._form.batch_codes // _XML_PER_CODE):
            yield self._form.to_arrow(rows)

    def _frame_of(self, container: type) -> Any:
        library = "pandas" if container is tuple else "mlxtend"
        pandas, form = import_extra("pandas", "pandas", f"to_{library}()"), self._form
        data_frames.require_room(self._contents, self.schema, library)
        with collector_paused():
            lists = Containers(container, self.catalog.labels)
            batches = (
                pandas.DataFrame(columns | {name: lists.of(columns[name]) for name in form.lists})
                for columns in chain([form.columns(no_rows(form.coded))], self._scan(form.columns))
            )
            return pandas.concat(batches, ignore_index=True)

    def _text(self, file: SingleFile) -> Iterable:
        text = TEXT_FORMATS[file.suffix](self._form)
        spell = text.writer(self._form)
        self._require_disk(file.location, lambda sample: sum(map(len, map(spell, sample))))
        return chain([text.header.encode()], self._scan(spell))

    def _page(self) -> bytes:
        from fimdist.results.report.page import render

        return render([self._section()], [])

    def _write_parquet(self, stream: Any, place: Location | None) -> None:
        self._require_disk(place, partial(parquet_bytes, self._form))
        with write_rows(stream, self._form) as batcher:
            for rows in self._scan(lambda rows: rows):
                batcher.add(rows)

    def _require_disk(self, place: Location | None, size_of: Callable[[list[Rows]], int]) -> None:
        if place:
            batches = chain.from_iterable(map(self._reader.read, self._contents.parts))
            require_disk(place, self._contents.items(), batches, size_of)

    def _section(self, key: tuple = ()) -> Section:
        def batches() -> Iterator[pa.RecordBatch]:
            coded = partial(self._form.to_arrow, labels=from_numpy)
            yield coded(no_rows(self._form.coded))
            yield from self._scan(coded)

        return Section(self._contents, batches(), key)

    def _copy(self, run: Run) -> Contents:
        size_of = partial(parquet_bytes, self._form)
        run.remember("it fits", lambda: self._require_disk(run.storage.parts, size_of))
        reader, parts = self._reader.share(self._contents.parts, run)
        tasks = [
            Task(f"write-{n}", _copy_part, (reader, part, run.storage, f"{n:05}"))
            for n, part in enumerate(parts)
        ]
        written = run.stage("write", tasks).values()
        return self._contents._replace(parts=[part for part in written if part])


def _copy_part(reader: PartReader, part: Part, storage: Storage, name: str) -> Part | None:
    return write_part(reader.form, storage, name, reader.read(part))
