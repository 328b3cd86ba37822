"""Which columns of a table play which part: as the user named them, or as they leave no doubt."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.hints import Column, Hints

_FLAGS = {"0", "1", "0.0", "1.0", "0,0", "1,0", "true", "false"}
# How pandas, Spark and R write a frame's index.
_INDEX_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__")
_ID_NAME = re.compile(r"(.*[\W_]|t|transaction|order|basket|customer|user)?id", re.IGNORECASE)
# So many rising numbers are no run of quantities.
_RISING_ROWS = 8
_COLUMNS_SHOWN = 10


class Heading(NamedTuple):
    """The top of a table."""

    where: str
    names: list[str]
    sample: Callable[[], list[list[str]]]  # the first cells of each column, as text
    lists: Sequence[int] = ()  # the columns that hold lists
    headerless: bool = False  # the names are only positions
    typed: bool = False  # not text, so the names cannot be data


class Layout(NamedTuple):
    """Columns by position from 0."""

    kind: str
    names: list[str]
    keys: list[int]
    items: list[int]
    weight: int | None
    open_ended: bool = False  # a column that the first rows lack would give items too

    @property
    def line_keys(self) -> list[int]:
        """Only order lines need their keys."""
        return self.keys if self.kind == "long" else []

    @property
    def weights(self) -> list[int]:
        return [] if self.weight is None else [self.weight]

    @property
    def columns(self) -> list[int]:
        """The columns to read."""
        return [*self.line_keys, *self.items, *self.weights]

    def names_of(self, columns: list[int]) -> list[str]:
        return [self.names[column] for column in columns]


def choose_layout(heading: Heading, hints: Hints) -> Layout:
    keys = [_find(heading, column) for column in hints.transaction]
    weight = None if hints.weight is None else _find(heading, hints.weight)
    item = [] if hints.item is None else [_find(heading, hints.item)]
    named = [*keys, *item, *([] if weight is None else [weight])]
    if len(set(named)) < len(named):
        raise InputError(f"{heading.where}: transaction, item and weight must be different columns")
    others = [c for c in range(len(heading.names)) if c not in named]
    lists = [c for c in item or others if c in heading.lists]
    if hints.layout in (None, "baskets") and lists:
        if len(lists) > 1:
            raise InputError(
                f"{heading.where} has several list columns, {_listed(heading, lists)}; "
                "name one with item=..."
            )
        return Layout("baskets", heading.names, keys, lists, weight)
    if lists:
        raise InputError(
            f"{heading.where}: the column {_listed(heading, lists)} holds lists; "
            'pass layout="baskets"'
        )
    if hints.layout in ("long", "baskets"):
        items = item or [c for c in others if not _INDEX_NAME.fullmatch(heading.names[c])]
        return Layout(hints.layout, heading.names, keys, items, weight, open_ended=not item)
    sample = heading.sample()
    items = [column for column in others if not _is_spare(heading, column, sample)]
    if hints.layout is None and (item or not _are_flags(heading, items, sample)):
        raise _doubt(heading, _odd_flag(heading, items, sample))
    layout = Layout(hints.layout or "onehot", heading.names, keys, items, weight, open_ended=True)
    _check_item_columns(heading, layout, sample)
    return layout


def _doubt(heading: Heading, remark: str) -> InputError:
    """The error for a table that could have several layouts."""
    columns = _listed(heading, range(len(heading.names)))
    may_be_data = not (heading.typed or heading.headerless)
    return InputError(
        f"cannot tell the layout of {heading.where}, whose columns are {columns}. {remark}"
        "For order lines, pass transaction=... and item=...; for categories, "
        'layout="table"; for a column per item, layout="onehot" (and transaction=... for a column '
        'of ids); for a basket a row, layout="baskets"'
        + (". If those are no names, add header=False" if may_be_data else "")
    )


def _odd_flag(heading: Heading, columns: list[int], sample: list[list[str]]) -> str:
    """What keeps a table that is mostly flags from being taken for one-hot."""
    cells = [(column, cell) for column in columns for cell in sample[column] if cell]
    odd = [(column, cell) for column, cell in cells if not is_flag(cell)]
    if not 0 < 2 * len(odd) < len(cells):
        return ""
    column, cell = odd[0]
    return f"It looks one-hot, but the column {_listed(heading, [column])} holds {cell[:40]!r}. "


def is_flag(cell: str) -> bool:
    return cell.lower() in _FLAGS


def fold(name: Column) -> str:
    """A column name less its case and padding."""
    return str(name).strip().casefold()


def _find(heading: Heading, column: Column) -> int:
    for spelling in (str, fold):
        fits = [c for c, name in enumerate(heading.names) if spelling(name) == spelling(column)]
        if len(fits) > 1:
            raise InputError(
                f"{heading.where}: several columns fit {column!r}: {_listed(heading, fits)}; "
                "give the exact name, or the position"
            )
        if fits:
            return fits[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(heading.names):
        return int(column) - 1
    if heading.headerless:
        known = f"with no header, its columns go by position, from 1 to {len(heading.names)}"
    else:
        known = f"its columns are {_listed(heading, range(len(heading.names)))}"
    raise InputError(f"{heading.where} has no column {column!r}; {known}")


def _is_spare(heading: Heading, column: int, sample: list[list[str]]) -> bool:
    """An index, or an empty column that a spreadsheet added."""
    if heading.names[column]:
        return bool(_INDEX_NAME.fullmatch(heading.names[column]))
    is_first = not any(heading.names[:column]) and not any(map(any, sample[:column]))
    return is_first or not any(sample[column]) or _rises(sample[column])


def _are_flags(heading: Heading, columns: list[int], sample: list[list[str]]) -> bool:
    cells = {cell for column in columns for cell in sample[column]} - {""}
    named = heading.typed or not (heading.headerless or all(map(is_flag, heading.names)))
    return named and bool(cells) and all(map(is_flag, cells))


def _check_item_columns(heading: Heading, layout: Layout, sample: list[list[str]]) -> None:
    if not layout.items:
        raise InputError(f"{heading.where} has no column of items")
    for column in layout.items:
        if not heading.names[column]:
            raise InputError(f"{heading.where}: column {column + 1} has values but no name")
    name, times = Counter(heading.names[c] for c in layout.items).most_common(1)[0]
    if times > 1:
        raise InputError(f"{heading.where} has {times} columns named {name!r}; rename them")
    if layout.kind == "onehot" and not layout.keys:
        for column in (layout.items[0], layout.items[-1]):
            if _holds_ids(name := heading.names[column], sample[column]):
                raise InputError(
                    f"{heading.where}: the column {name!r} holds ids, not quantities; "
                    f'pass transaction="{name}" to leave it out'
                )


def _holds_ids(name: str, cells: list[str]) -> bool:
    are_flags = all(map(is_flag, filter(None, cells)))
    return _rises(cells) or (bool(_ID_NAME.fullmatch(name)) and not are_flags)


def _rises(cells: list[str]) -> bool:
    numbers = len(cells) >= _RISING_ROWS and all(map(str.isdecimal, cells))
    return numbers and all(float(a) < float(b) for a, b in pairwise(cells))


def _listed(heading: Heading, columns: Sequence[int]) -> str:
    shown = ", ".join(repr(heading.names[c][:40]) for c in columns[:_COLUMNS_SHOWN])
    more = len(columns) - _COLUMNS_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
