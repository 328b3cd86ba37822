"""Which columns of a table play which part: as the user named them, or as they leave no doubt."""

import re
from collections import Counter
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.hints import Hints
from fimdist.sources.infer import signs
from fimdist.sources.infer.readings import Doubt, holds_ids, possible_layouts
from fimdist.sources.infer.sample import Sample
from fimdist.sources.prepare.row_options import Preparation, preparation_of

# How pandas, Spark and R write a frame's index.
_INDEX_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__")
_RESULT_COLUMNS = (["items", "count", "support"], ["antecedent", "consequent", "count"])


class Layout(NamedTuple):
    """Columns by position from 0."""

    kind: str
    names: list[str]
    keys: list[int]
    items: list[int]
    weight: int | None
    open_ended: bool = False  # a column that the first rows lack would give items too
    cut: str | None = None  # a regular expression for what is no part of an item, such as padding
    preparation: Preparation = Preparation()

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
        own = [*self.line_keys, *self.items, *self.weights]
        return own + [column for column in self.preparation.consulted if column not in own]

    @property
    def no_items(self) -> list[int]:
        """The columns that are known to give none."""
        return [*self.keys, *self.weights, *self.preparation.no_items]

    def names_of(self, columns: list[int]) -> list[str]:
        return [self.names[column] for column in columns]


def choose_layout(sample: Sample, hints: Hints) -> Layout:
    """Raises a `Doubt` where the hints leave several readings."""
    keys = [sample.find(column) for column in hints.transaction]
    weight = None if hints.weight is None else sample.find(hints.weight)
    item = [] if hints.item is None else [sample.find(hints.item)]
    named = [*keys, *item, *([] if weight is None else [weight])]
    if len(set(named)) < len(named):
        raise InputError(f"{sample.where}: transaction, item and weight must be different columns")
    if not item and sample.names[:3] in _RESULT_COLUMNS:
        raise InputError(
            f"{sample.where} holds the rows of a fimdist result, not transactions; name the data "
            "that it came from, or the result's folder. To mine it all the same, pass item=..."
        )
    preparation = preparation_of(sample, hints)
    needed = named if hints.layout == "long" else named[len(keys) :]
    if clash := [column for column in preparation.ignored if column in needed]:
        raise InputError(f"{sample.where}: {sample.listed(clash)} is ignored, but also needed")
    named += preparation.no_items
    others = [c for c in range(len(sample.names)) if c not in named]
    if lists := [c for c in item or others if c in sample.lists]:
        if hints.layout not in (None, "baskets"):
            raise InputError(
                f'{sample.where}: {sample.listed(lists)} holds lists; pass layout="baskets"'
            )
        if len(lists) > 1:
            cause = f"it has several list columns, {sample.listed(lists)}; name one with item=..."
            raise Doubt(cause, [])
        return Layout("baskets", sample.names, keys, lists, weight, preparation=preparation)
    spare = [] if item else [c for c in others if _is_spare(sample, c)]
    if not (items := item or [c for c in others if c not in spare]):
        raise InputError(f"{sample.where} has no column of items")
    kind = hints.layout or _certain_kind(sample, hints, items, named + spare)
    if kind == "long" and len(items) > 1:
        raise Doubt("it has several columns", possible_layouts(sample, hints, items))
    if kind == "baskets":
        keys += [c for c in spare if c < items[0] or sample.names[c]]
    open_ended = not item and kind != "long"
    layout = Layout(kind, sample.names, keys, items, weight, open_ended, preparation=preparation)
    if kind in ("onehot", "table"):
        _check_columns(sample, layout)
    elif hints.item_sep is None:
        _refuse_joined(sample, layout)
    return _with_padding(sample, layout) if kind == "baskets" and not item else layout


def _certain_kind(sample: Sample, hints: Hints, items: list[int], left_out: list[int]) -> str:
    if hints.item_sep and len(items) == 1:
        return "baskets"
    if hints.item is None and (hints.column_names or not sample.headerless):
        cells = {c for at in items for c in sample.column(at) if c not in ("", sample.names[at])}
        if cells and all(map(signs.is_flag, cells)):
            return "onehot"
    cause = f"its columns are {sample.listed(range(len(sample.names)))}"
    if sample.text and hints.item is None:
        rows, is_table = sample.rows(left_out), sample.has_columns
        if sample.headerless or signs.is_numbered(sample.names, sample.text):
            rows = signs.unpadded(rows)
            is_table = signs.are_table(sample.text if hints.transaction else rows, sample.spaced)
            cause = "its rows are equally long, as in a table"
        if not is_table and not signs.leading_ids(rows):
            if not signs.end_with_ids(rows):
                return "baskets"
            if not signs.are_even(rows):
                raise InputError(
                    f"{sample.where}: each row ends in a number or id, such as "
                    f"{signs.filled(rows[0])[-1][:60]!r}; move those to the first column. Only if "
                    'they are items, pass layout="baskets"'
                )
        cause = cause if is_table else "a column may hold ids"
    raise Doubt(cause, possible_layouts(sample, hints, items))


def _is_spare(sample: Sample, column: int) -> bool:
    """An index, or an empty column that a spreadsheet added."""
    if sample.names[column]:
        return bool(_INDEX_NAME.fullmatch(sample.names[column]))
    is_first = not any(sample.names[at] or any(sample.column(at)) for at in range(column))
    return is_first or not any(sample.column(column)) or signs.rises(sample.column(column))


def _check_columns(sample: Sample, layout: Layout) -> None:
    for column in layout.items:
        if not sample.names[column]:
            raise InputError(f"{sample.where}: column {column + 1} has values but no name")
    name, times = Counter(layout.names_of(layout.items)).most_common(1)[0]
    if times > 1:
        raise InputError(f"{sample.where} has {times} columns named {name!r}; rename them")
    ends = sorted({layout.items[0], layout.items[-1]}) if layout.kind == "onehot" else []
    if not layout.keys and (ids := [column for column in ends if holds_ids(sample, column)]):
        cause = f"the column {sample.listed(ids)} holds ids, not quantities"
        raise Doubt(cause, [{"transaction": sample.named(*ids)}])


def _refuse_joined(sample: Sample, layout: Layout) -> None:
    keys = list(zip(*map(sample.column, layout.line_keys), strict=True))
    alone = len(layout.items) == 1 and len(set(keys)) == len(keys)
    cells = [cell for column in layout.items[:10] for cell in sample.column(column)]
    if mark := signs.joiner(cells, alone):
        cell = next(cell for cell in cells if mark in cell)[:60]
        cause = f'cells such as {cell!r} seem to hold several items (if not, add item_sep="none")'
        raise Doubt(cause, [{"item_sep": mark}])


def _with_padding(sample: Sample, layout: Layout) -> Layout:
    """Baskets whose items may stand in any column."""
    rows, first = sample.rows(layout.no_items), layout.items[0]
    if not sample.headerless and not layout.keys and signs.start_with_codes(rows):
        cause = f"the column {sample.listed([first])} holds numbers or ids, not items"
        raise Doubt(cause, [{"transaction": sample.named(first)}])
    if mark := signs.padding(rows, numbers=bool(sample.text)):
        return layout._replace(cut=f"^{re.escape(mark)}$")
    has_floats = any(row[-1].endswith(".0") for row in rows)  # as pandas saves integers with gaps
    if has_floats and all(re.fullmatch(r"(\d+(\.0)?)?", cell) for row in rows for cell in row):
        return layout._replace(cut=r"\.0$")
    return layout
