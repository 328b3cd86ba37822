"""What `Itemsets` and `Rules` share: how a result is made, and the ways to take its rows out."""

import hashlib
import html
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from typing import Any, Generic, Literal, Self, TypeVar

import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import Rows, no_rows, split
from fimdist.core.extras import import_extra
from fimdist.core.keywords import checks_keywords
from fimdist.errors import InputError, OptionError
from fimdist.options import Resources, Target, check_choice, whole_number
from fimdist.results.export import data_frames, display
from fimdist.results.export.containers import Containers, collector_paused
from fimdist.results.export.destination import SingleFile
from fimdist.results.export.room import require_disk
from fimdist.results.export.text import TEXT_FORMATS
from fimdist.results.following import Following
from fimdist.results.report.section import Section, page_at
from fimdist.runtime.locations import Location
from fimdist.runtime.memory.budget import local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.runtime.records import pack
from fimdist.runtime.run import Run, RunReport, Task, open_run
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.manifest import DamagedManifest, Manifest
from fimdist.store.output import Output
from fimdist.store.part_files import parquet_bytes, write_rows
from fimdist.store.parts import Part, Shelf, write_file
from fimdist.store.rows import ranking
from fimdist.store.rows.forms import Form

T = TypeVar("T")

# A repr stays quick: past this many rows it shows the first ones, not the best.
_MOST_ROWS_RANKED_FOR_REPR = 10**7
_REPR_ROWS = 10
_XML_PER_CODE = 16  # A workbook's XML takes about so many times the memory of a batch.


@checks_keywords
class Table(Following, ABC, Generic[Rows]):
    """A finished result. Its rows stay in their parts until a method asks for them."""

    def __init__(
        self,
        contents: Contents,
        home: Location | Storage,
        resources: Resources,
        run_report: RunReport | None = None,
    ) -> None:
        self.summary = contents.summary
        self.catalog = contents.catalog
        self.options = contents.options
        self.history = contents.history
        self.by_length = contents.by_length
        self.n_transactions = contents.summary.transactions
        self.min_count = contents.summary.min_count
        self.run_report = run_report
        self._contents = contents
        self._form: Form[Rows] = contents.form()
        self._shelf: Shelf[Rows] = Shelf(self._form, home)
        # Later work runs as the job did, but the job's client may have been closed by then.
        self._resources = replace(resources, client=None)

    def head(self, n: int = 10, *, by: str | None = None) -> pa.Table:
        """The `n` best rows by a column: by default "count" for itemsets, and "lift" for rules.

        The best p-value is the smallest. Ties go to the shorter row, then to the smaller labels.
        """
        return pa.Table.from_batches([self._form.to_arrow(self._best(n, by))])

    @abstractmethod
    def to_mlxtend(self) -> Any: ...

    @classmethod
    def produce(
        cls,
        job: Callable[[Run], Contents],
        resources: Resources,
        *,
        out: str | os.PathLike | None,
        overwrite: bool,
        identity: Callable[[], dict[str, Any]],
    ) -> Self:
        """Run `job`, and put its result at `out`; or find that this very result is there."""
        file = None if out is None else SingleFile.at(out, overwrite)
        if out is None or file:
            with open_run(resources) as run:
                table = cls(job(run), run.storage, resources, run.report())
            if file:
                table._write_file(file)
            return table
        output = Output(out, identity(), overwrite)
        if manifest := output.finished():
            return cls._stored(output.location, manifest, resources)
        with open_run(resources, out=output) as run:
            contents = job(run)
            # Readers learn the columns from a part, so an empty result has one too.
            parts = contents.parts or [write_file(contents.form(), run.storage, "empty", [])]
            manifest = output.commit(contents.as_manifest(), map(str, parts))
        table = cls(contents._replace(parts=parts), output.location, resources, run.report())
        return table._following(output.location, manifest["checksum"])

    @classmethod
    def _stored(cls, folder: Location, manifest: Manifest, resources: Resources) -> Self:
        """The result in a folder, now and after an overwrite."""
        table = cls._from_manifest(folder, manifest, resources)
        return table._following(folder, manifest["checksum"])

    @classmethod
    def _from_manifest(cls, folder: Location, manifest: Manifest, resources: Resources) -> Self:
        try:
            return cls(Contents.from_manifest(manifest), folder, resources)
        except (KeyError, TypeError, ValueError, OSError):  # Format version 1 has no checksum.
            raise DamagedManifest.of(folder) from None

    def _version_of(self, manifest: Manifest) -> Self:
        if manifest.get("kind") != self._contents.kind:
            raise InputError(f"{self._shelf.home} no longer holds {self._contents.kind}")
        return self._from_manifest(self._shelf.home, manifest, self._resources)

    def __reduce__(self) -> tuple:
        """A pickle names the result's folder, or else holds the rows: spill ends with its owner."""
        shelf, contents = self._shelf, self._contents
        parts: list[Part] = [
            part if isinstance(part, str) else list(shelf.blocks(part)) for part in contents.parts
        ]
        return type(self), (contents._replace(parts=parts), shelf.home, self._resources)

    @property
    def names(self) -> dict[Any, str]:
        """By code, the names that `item_name` gave the frequent items."""
        return self._contents.names

    def __len__(self) -> int:
        return sum(self.by_length.values())

    @property
    def schema(self) -> pa.Schema:
        return self._form.schema()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All rows, a few megabytes at a time."""
        return self._scan(self._form.to_arrow)

    def filter(
        self,
        *,
        where: str | None = None,
        include: Any = (),
        exclude: Any = (),
        antecedent: Any = (),
        consequent: Any = (),
        min_support: Any = None,
        min_count: int | None = None,
        min_confidence: Any = None,
        min_lift: Any = None,
        min_length: int | None = None,
        max_length: int | None = None,
        target: Target | None = None,
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> Self:
        """The rows that meet all of these conditions, as a result of the same type.

        A higher threshold, or a `target`, gives what mining again would. The options that are not
        listed here are those of `mine` and of `Itemsets.rules`.

        Args:
            where: An SQL condition on the numeric columns, such as "lift > 3 AND count >= 50".
            include: Keep the rows that hold all of these items.
            exclude: Keep the rows that hold none of these items.
            target: Of itemsets, keep the "closed" or the "maximal" ones.
        """
        from fimdist.jobs.filter.conditions import Conditions
        from fimdist.jobs.filter.filtering import Filter

        given = locals()
        wanted = Conditions(**{field.name: given[field.name] for field in fields(Conditions)})
        return self.produce(
            Filter(self._contents, self._shelf, wanted).run,
            replace(self._resources, **how),
            out=out,
            overwrite=overwrite,
            identity=lambda: self._identity() | {"filter": wanted.given()},
        )

    def to_arrow(self) -> pa.Table:
        """All rows, in memory."""
        return self._collect("arrow")

    def to_pandas(self, *, lists: Literal["array", "tuple", "text"] = "array") -> Any:
        """All rows, as a pandas DataFrame.

        Args:
            lists: What each list of items becomes: a NumPy "array", as from `pandas.read_parquet`;
                a "tuple", by which rows can be joined and grouped; or "text", as in `tea + jam`.
        """
        check_choice("lists", lists, ("array", "tuple", "text"))
        import_extra("pandas", "pandas", "to_pandas()")
        if lists == "tuple":
            return self._frame_of(tuple)
        table = self._collect("pandas")
        if lists == "text":
            from fimdist.results.export.list_text import with_joined_lists

            table = with_joined_lists(table)
        return table.to_pandas()

    def to_polars(self) -> Any:
        """All rows, as a Polars DataFrame."""
        polars = import_extra("polars", "polars", "to_polars()")
        return polars.from_arrow(self._collect("polars"), rechunk=False)

    def to_dask(self) -> Any:
        """A lazy Dask DataFrame, for a result of any size."""
        return data_frames.dask_frame(self._shelf, self._contents.parts)

    def write(
        self, out: str | os.PathLike, *, overwrite: bool = False, by: str | None = None
    ) -> None:
        """Write a result folder; a .csv, .html, .jsonl, .parquet, .txt or .xlsx file; or to "-".

        A workbook has the best rows first, as `head` ranks them `by` a column.
        """
        file = SingleFile.at(out, overwrite)
        if by and not (file and file.suffix == ".xlsx"):
            raise OptionError(
                "by orders the rows of an .xlsx workbook; other formats have no order"
            )
        if file:
            self._write_file(file, by)
        else:
            self.produce(
                self._copy, self._resources, out=out, overwrite=overwrite, identity=self._identity
            )

    def report(self, out: str | os.PathLike) -> None:
        """Write one HTML page to read and explore offline. It replaces any page of that name."""
        self._write_file(page_at(out))

    def __repr__(self) -> str:
        return f"{self._title()}\n{display.as_text(self._preview(), self.names)}"

    def _repr_html_(self) -> str:
        rows = display.as_html(self._preview(), self.names)
        return f"<p>{html.escape(self._title())}</p>{rows}"

    def _title(self) -> str:
        def counted(n: int, plural: str) -> str:
            return f"{n:,} {plural[:-1] if n == 1 else plural}"

        target = "" if self.summary.target == "all" else f", {self.summary.target}"
        title = (
            f"{counted(len(self), self._contents.kind)} from "
            f"{counted(self.n_transactions, 'transactions')} (min_count={self.min_count}{target})"
        )
        if not self.summary.frequent_items:
            return f"{title}; the largest item count is {self.summary.largest_item_count:,}"
        return title

    def _preview(self) -> pa.Table:
        if len(self) <= _MOST_ROWS_RANKED_FOR_REPR:
            return self.head(_REPR_ROWS)
        return pa.Table.from_batches([next(self.batches()).slice(0, _REPR_ROWS)])

    def _scan(self, function: Callable[[Rows], T]) -> Iterator[T]:
        """`function` of each batch of rows, in order, worked out on all cores."""
        pieces = chain.from_iterable(map(self._shelf.pieces, self._contents.parts))
        threads = local_budget(self._resources).workers
        return ordered_map(lambda piece: function(piece()), pieces, threads)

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

    def _collect(self, library: str) -> pa.Table:
        data_frames.require_room(self._contents, schema := self.schema, library)
        return pa.Table.from_batches(self.batches(), schema)

    def _frame_of(self, container: type) -> Any:
        """All columns, as a pandas frame in which each list is a tuple or a frozenset."""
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

    def _write_file(self, file: SingleFile, by: str | None = None) -> None:
        with file.open() as stream:
            if file.suffix in TEXT_FORMATS:
                text = TEXT_FORMATS[file.suffix](self._form)
                spell = text.writer(self._form)
                self._require_disk(file.location, lambda sample: sum(map(len, map(spell, sample))))
                for chunk in chain([text.header.encode()], self._scan(spell)):
                    stream.write(chunk)
            elif file.suffix == ".xlsx":
                from fimdist.results.export.xlsx import write_workbook

                write_workbook(stream, self._contents, len(self), self._ranked(by))
            elif file.suffix == ".html":
                from fimdist.results.report.page import render

                stream.write(render([self._section()], []))
            else:
                self._require_disk(file.location, partial(parquet_bytes, self._form))
                with write_rows(stream, self._form) as batcher:
                    for rows in self._scan(lambda rows: rows):
                        batcher.add(rows)

    def _require_disk(self, place: Location | None, size_of: Callable[[list[Rows]], int]) -> None:
        if place:
            batches = chain.from_iterable(map(self._shelf.read, self._contents.parts))
            require_disk(place, self._contents, batches, size_of)

    def _section(self, key: tuple = ()) -> Section:
        def batches() -> Iterator[pa.RecordBatch]:
            coded = partial(self._form.to_arrow, labels=from_numpy)
            yield coded(no_rows(self._form.coded))
            yield from self._scan(coded)

        return Section(self._contents, batches(), key)

    def _copy(self, run: Run) -> Contents:
        size_of = partial(parquet_bytes, self._form)
        run.remember("it fits", lambda: self._require_disk(run.storage.parts, size_of))
        shelf, parts = self._shelf.share(self._contents.parts, run)
        tasks = [
            Task(f"write-{n}", _copy_part, (shelf, part, run.storage, f"{n:05}"))
            for n, part in enumerate(parts)
        ]
        return self._contents._replace(parts=list(run.stage("write", tasks).values()))

    def _identity(self) -> dict[str, Any]:
        """Tells these rows, in these parts, from any others. A part file's name is unique."""
        digest = hashlib.sha256(pack(self._contents.as_manifest()))
        for part in self._contents.parts:
            if isinstance(part, str):
                digest.update(part.encode())
            else:
                for array in chain.from_iterable(self._shelf.blocks(part)):
                    digest.update(array)
        return {"input": digest.hexdigest(), "options": self.options}


def _copy_part(shelf: Shelf, part: Part, storage: Storage, name: str) -> str:
    return write_file(shelf.form, storage, name, shelf.read(part))
