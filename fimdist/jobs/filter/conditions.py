"""The options of `filter`: checked against a result, and then applied to its rows."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import lengths
from fimdist.errors import OptionError
from fimdist.options import (
    Target,
    as_plain,
    check_choice,
    least_count,
    reaches,
    tidy_options,
)
from fimdist.store.rows.forms import Form

if TYPE_CHECKING:
    from fimdist.sources.prepare.sql.expression import Expression

_ITEM_OPTIONS = ("include", "exclude", "antecedent", "consequent")

# The column that each option looks at, where not every kind of result has one.
_COLUMNS = {
    "antecedent": "antecedent",
    "consequent": "consequent",
    "min_support": "count",
    "min_count": "count",
    "min_confidence": "confidence",
    "min_lift": "lift",
    "target": "support",
}


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What a row must meet. Values may come as users type them, such as "1%"."""

    where: str | None = None
    include: tuple = ()
    exclude: tuple = ()
    antecedent: tuple = ()
    consequent: tuple = ()
    min_support: Fraction | None = None
    min_count: int | None = None
    min_confidence: Fraction | None = None
    min_lift: Fraction | None = None
    min_length: int | None = None
    max_length: int | None = None
    target: Target | None = None

    def __post_init__(self) -> None:
        tidy_options(self)
        if self.target is not None:
            check_choice("target", self.target, get_args(Target))
        if self.max_length and (self.min_length or 1) > self.max_length:
            raise OptionError(f"min_length={self.min_length} is above max_length={self.max_length}")

    @property
    def named(self) -> list:
        return [label for name in _ITEM_OPTIONS for label in getattr(self, name)]

    def given(self) -> dict[str, Any]:
        """The options that were given, in plain types for a manifest."""
        return {
            name: as_plain(value) for name, value in vars(self).items() if value not in (None, ())
        }

    def check_fit(self, kind: str, columns: list[str]) -> None:
        for name in self.given().keys() & _COLUMNS.keys():
            if name == "target" and kind != "itemsets":
                raise OptionError("target is an option for itemsets; filter those, before rules()")
            if _COLUMNS[name] not in columns:
                raise OptionError(
                    f"{name} needs the column {_COLUMNS[name]}, and this result's columns are "
                    f"{', '.join(columns)}; use include=... for items, or where=... for numbers"
                )

    def least_count(self, transactions: int) -> int:
        """0 if there is no threshold, since an evaluated row may have that count."""
        if self.min_support is None and self.min_count is None:
            return 0
        return least_count(self.min_support, self.min_count, transactions)


class RowTest:
    """Gives a mask of the rows that meet the conditions. targets.py sees to `target`."""

    def __init__(self, conditions: Conditions, form: Form) -> None:
        self._conditions, self._form = conditions, form
        self._named = {
            name: form.label_index.mask(labels)
            for name in _ITEM_OPTIONS
            if (labels := getattr(conditions, name))
        }
        self._where = None if conditions.where is None else _parsed(conditions.where, form)

    def __call__(self, rows: tuple) -> np.ndarray:
        wanted, columns = self._conditions, self._form.columns(rows)
        length = lengths(rows)
        kept = (length >= (wanted.min_length or 0)) & (length <= (wanted.max_length or np.inf))
        if least := wanted.least_count(self._form.catalog.transactions):
            kept &= columns["count"] >= least
        for name, bound in (("confidence", wanted.min_confidence), ("lift", wanted.min_lift)):
            if bound is not None:
                kept &= reaches(columns[name], bound)
        for name, named in self._named.items():
            sides = [name] if name in self._form.lists else self._form.lists
            held = sum(columns[side].count_held(named) for side in sides)
            if name == "include":
                kept &= held == len(wanted.include)
            else:
                kept &= (held == 0) if name == "exclude" else (held > 0)
        if self._where is not None:
            kept &= self._where.holds(self._form.to_arrow(rows, labels=from_numpy))
        return kept


def _parsed(where: str, form: Form) -> "Expression":
    from fimdist.sources.prepare.sql.expression import Expression

    empty = form.schema().empty_table()
    condition = Expression.parse("where", where).among(empty.column_names, "the result")
    if lists := set(condition.columns) & set(form.lists):
        raise OptionError(
            f"where looks at numbers, and {lists.pop()} holds items; choose those with "
            "include=..., exclude=..., antecedent=... or consequent=..."
        )
    condition.holds({name: empty[name].combine_chunks() for name in condition.columns})
    return condition
