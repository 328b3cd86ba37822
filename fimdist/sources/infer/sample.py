"""The first rows of a table, as text, and its columns by name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fimdist.core.nearest import did_you_mean
from fimdist.errors import InputError
from fimdist.sources.hints import Column
from fimdist.sources.infer.signs import SampleRows

MAX_TITLE_ROWS = 20
_COLUMNS_SHOWN = 10


class Sample(NamedTuple):
    """Columns go by position from 0."""

    where: str
    names: list[str]
    column: Callable[[int], list[str]]  # nulls are empty
    lists: Sequence[int] = ()  # the columns that hold lists
    text: SampleRows | None = None  # of delimited text, whose rows may differ in length
    headerless: bool = False  # the names are only positions
    spaced: bool = False  # spaces separate the cells

    @property
    def has_columns(self) -> bool:
        """Whether nearly all rows are as wide as the names."""
        fitting = sum(len(row) == len(self.names) for row in self.text or ())
        return not self.text or (len(self.names) > 1 and 5 * fitting > 4 * len(self.text))

    def rows(self, left_out: Sequence[int] = ()) -> SampleRows:
        if self.text and not left_out:
            return self.text
        rows = self.text or zip(*map(self.column, range(len(self.names))), strict=False)
        return [[cell for at, cell in enumerate(row) if at not in left_out] or [""] for row in rows]

    def find(self, column: Column) -> int:
        for spelling in (str, fold):
            fits = [at for at, name in enumerate(self.names) if spelling(name) == spelling(column)]
            if len(fits) > 1:
                raise InputError(
                    f"{self.where}: several columns fit {column!r}: {self.listed(fits)}; "
                    "give the exact name, or the position"
                )
            if fits:
                return fits[0]
        if str(column).isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        if self.headerless and self.names[0] == "1":
            known = f"with no header, its columns go by position, from 1 to {len(self.names)}"
        else:
            known = f"its columns are {self.listed(range(len(self.names)))}"
        nearest = did_you_mean(column, self.names)
        raise InputError(f"{self.where} has no column {column!r}; {known}{nearest}")

    def named(self, *columns: int) -> tuple[Column, ...]:
        """The columns as a user would name them."""
        names = [] if self.names[0] == "1" and self.headerless else list(filter(None, self.names))
        return tuple(
            self.names[at] if names.count(self.names[at]) == 1 else at + 1 for at in columns
        )

    def listed(self, columns: Sequence[int]) -> str:
        shown = ", ".join(repr(self.names[at][:40]) for at in columns[:_COLUMNS_SHOWN])
        more = len(columns) - _COLUMNS_SHOWN
        return f"{shown} and {more:,} more" if more > 0 else shown


def row_with_names(rows: SampleRows, names: list[str]) -> int | None:
    """The first row that holds all of the names, if there are any."""
    wanted, heads = set(map(fold, names)), enumerate(rows[: MAX_TITLE_ROWS + 1] if names else [])
    return next((at for at, row in heads if wanted <= set(map(fold, row))), None)


def fold(name: Column) -> str:
    """A column name less its case and padding."""
    return str(name).strip().casefold()
