"""The options of `read` that prepare rows: checked, and then matched to a table's columns."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from fimdist.errors import InputError, OptionError

if TYPE_CHECKING:
    from fimdist.sources.hints import Column, Hints
    from fimdist.sources.infer.sample import Sample
    from fimdist.sources.prepare.sql.expression import Expression

MAX_BINS = 1000

Bins = int | tuple[float, ...]  # how many, or the cut points


class Preparation(NamedTuple):
    """Columns by position from 0."""

    where: "Expression | None" = None
    value: "Expression | None" = None
    item_name: int | None = None
    groups: tuple[int, ...] = ()
    ignored: tuple[int, ...] = ()
    consulted: tuple[int, ...] = ()  # the columns that the first four read

    @property
    def no_items(self) -> list[int]:
        return [*self.groups, *self.ignored]

    def check_types(self, schema: pa.Schema) -> None:
        """Tries the expressions on no rows, so that a wrong type is an error before any scan."""
        columns = {schema.names[at]: pa.nulls(0, schema.types[at]) for at in self.consulted}
        if self.where:
            self.where.holds(columns)
        if self.value:
            self.value.numbers(columns)


def preparation_of(sample: "Sample", hints: "Hints") -> Preparation:
    where = hints.where and hints.where.among(sample.names, sample.where)
    value = None if hints.value is None else _value(sample, hints.value)
    item_name = None if hints.item_name is None else sample.find(hints.item_name)
    groups = tuple(map(sample.find, hints.group_by))
    read = [sample.names.index(name) for sql in (where, value) if sql for name in sql.columns]
    consulted = dict.fromkeys([*read, *groups, *([] if item_name is None else [item_name])])
    ignored = tuple(map(sample.find, hints.ignore))
    return Preparation(where, value, item_name, groups, ignored, tuple(consulted))


def _value(sample: "Sample", value: "Column") -> "Expression":
    """A column's name need not be valid SQL."""
    from fimdist.sources.prepare.sql.expression import Expression
    from fimdist.sources.prepare.sql.terms import Reference

    try:
        parsed = Expression("value", str(value), Reference(sample.names[sample.find(value)]))
    except InputError:
        if str(value).isdecimal():
            raise
        parsed = Expression.parse("value", str(value))
    return parsed.among(sample.names, sample.where)


def column_names(hints: "Hints", width: int, where: str, padded: bool = False) -> list[str]:
    """For rows with no header. Of `padded` ones, which differ in length, the first may do."""
    given = hints.column_names
    if given and len(given) != width and not (padded and hints.layout in (None, "baskets")):
        raise InputError(f"{where} has {width} columns, but names has {len(given)}")
    return [*given, *map(str, range(len(given) + 1, width + 1))]


def checked_condition(where: str | None) -> "Expression | None":
    if where is None:
        return None
    from fimdist.sources.prepare.sql.expression import Expression

    return Expression.parse("where", where)


def checked_names(names: Iterable[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
    if not listed or not all(isinstance(name, str) and name for name in listed):
        raise OptionError(f'names must be a list such as ["order", "sku"], not {names!r:.60}')
    if len(set(listed)) < len(listed):
        raise OptionError("names must all differ")
    return tuple(map(str, listed))


def checked_bins(bins: Mapping[Any, Any] | None) -> tuple[tuple["Column", Bins], ...]:
    if bins is not None and not isinstance(bins, Mapping):
        raise OptionError(f'bins must be a dict such as {{"age": 4}}, not {bins!r:.60}')
    pairs = ((column, _bins_of(column, given)) for column, given in (bins or {}).items())
    return tuple(sorted(pairs, key=str))


def _bins_of(column: "Column", given: Any) -> Bins:
    if isinstance(given, Integral) and 2 <= int(given) <= MAX_BINS:
        return int(given)
    cuts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if 0 < len(cuts) < MAX_BINS and all(isinstance(c, Real) and math.isfinite(c) for c in cuts):
        return tuple(sorted({float(cut) + 0.0 for cut in cuts}))
    raise OptionError(
        f"the bins of {column!r} must be a number from 2 to {MAX_BINS:,}, or a list of fewer "
        f"finite cut points, not {given!r:.60}"
    )
