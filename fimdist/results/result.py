"""What all results offer: filtering, and the ways to take their rows out."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import pyarrow as pa

from fimdist.core.extras import import_extra
from fimdist.core.keywords import checks_keywords, fields_in
from fimdist.core.wording import counted
from fimdist.errors import OptionError
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import Target, check_choice
from fimdist.results.export import data_frames, preview
from fimdist.results.export.destination import SingleFile
from fimdist.results.export.text import TEXT_FORMATS
from fimdist.results.persistence import Persistent
from fimdist.results.report.section import page_at
from fimdist.runtime.locations import Location
from fimdist.runtime.run import Run
from fimdist.store.coverage import is_evaluated

if TYPE_CHECKING:
    from fimdist.jobs.filter.conditions import Conditions
    from fimdist.jobs.filter.filtering import Filter

_REPR_ROWS = 10


@checks_keywords
class Result(Persistent, ABC):
    """A finished result. Its rows stay in their parts until a method asks for them."""

    @property
    def names(self) -> dict[Any, str]:
        """For each frequent item's label, the name that `item_name` gave it."""
        return self._contents.names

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

        wanted = Conditions(**fields_in(locals(), Conditions))
        checked = self._checked(wanted)
        remark_on_infrequent(wanted.named, self._contents.catalog.labels)
        return self.produce(
            partial(self._filter, checked),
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
        return f"{self._title()}\n{preview.as_text(self._preview(_REPR_ROWS), self.names)}"

    def _repr_html_(self) -> str:
        rows = preview.as_html(self._preview(_REPR_ROWS), self.names)
        return f"<p>{html.escape(self._title())}</p>{rows}"

    def _title(self) -> str:
        rows = counted(self._contents.rows(), self._contents.kind[:-1])
        data = counted(self.n_transactions, "transaction")
        if is_evaluated(self._contents):  # The threshold and the target held in other data.
            return f"{rows}, evaluated on {data}"
        target = "" if self.summary.target == "all" else f", {self.summary.target}"
        title = f"{rows} from {data} (min_count={self.summary.min_count}{target})"
        if not self.summary.frequent_items:
            return f"{title}; the largest item count is {self.summary.largest_item_count:,}"
        return title

    def _write_file(self, file: SingleFile, by: str | None = None) -> None:
        with file.open() as stream:
            if file.suffix in TEXT_FORMATS:
                for chunk in self._text(file):
                    stream.write(chunk)
            elif file.suffix == ".xlsx":
                from fimdist.results.export.xlsx import write_workbook

                write_workbook(stream, self._contents, self._contents.rows(), self._ranked(by))
            elif file.suffix == ".html":
                stream.write(self._page())
            else:
                self._write_parquet(stream, file.location)

    def _collect(self, library: str) -> pa.Table:
        data_frames.require_room(self._contents, schema := self.schema, library)
        return pa.Table.from_batches(self.batches(), schema)

    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def to_mlxtend(self) -> Any: ...

    @abstractmethod
    def _preview(self, n: int) -> pa.Table:
        """Up to `n` rows for a repr."""

    @abstractmethod
    def _frame_of(self, container: type) -> Any:
        """All columns, as a pandas frame in which each list is a tuple or a frozenset."""

    @abstractmethod
    def _ranked(self, by: str | None) -> Iterator[pa.RecordBatch]:
        """All rows, best first, in at least one batch."""

    @abstractmethod
    def _text(self, file: SingleFile) -> Iterable:
        """The chunks of a file in a text format."""

    @abstractmethod
    def _page(self) -> bytes: ...

    @abstractmethod
    def _write_parquet(self, stream: Any, place: Location | None) -> None: ...

    @abstractmethod
    def _copy(self, run: Run) -> Any:
        """The same rows, as parts of this run."""

    def _checked(self, wanted: "Conditions") -> "Filter":
        from fimdist.jobs.filter.filtering import Filter

        return Filter(self._contents, self._reader, wanted)

    def _filter(self, checked: "Filter", run: Run) -> Any:
        return checked.run(run)
