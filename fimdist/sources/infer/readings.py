"""The readings that a table in doubt allows, as options of `read`, the likeliest first."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from fimdist.sources.hints import Hints
from fimdist.sources.infer import signs
from fimdist.sources.infer.sample import Sample
from fimdist.sources.prepare.quantities import parse_sign

Options = dict[str, Any]

_MOST_LINE_COLUMNS = 8  # A wider table with no names and no ids is seldom order lines.
_ID_NAME = re.compile(r"(?i)(.*[\W_]|t|transaction|order|basket|customer|user)?id")
_KEY_NAME = re.compile(r"(?i)order|invoice|trans|basket|receipt|bill|session|member|customer|user")
_ITEM_NAME = re.compile(r"(?i)item|product|sku|code|article|description|good|movie|page")


class Doubt(Exception):
    """Each of the options would settle it. `resolve_doubts` turns it into an error for the user."""

    def __init__(self, cause: str, options: list[Options]) -> None:
        self.cause, self.options = cause, options


def possible_layouts(sample: Sample, hints: Hints, columns: list[int]) -> list[Options]:
    """`columns` are those that may give items."""
    rows = sample.rows(others := sorted(set(range(len(sample.names))) - set(columns)))
    if hints.item is not None:
        return [*_order_lines(sample, hints, others, columns), {"layout": "baskets"}]
    first = int(holds_ids(sample, columns[0], by_name=True))
    ids = columns[:-1][: first + signs.leading_ids([row[first:] or [""] for row in rows])]
    starts = [ids[:count] for count in range(len(ids), -1, -1)]

    def read_as(kind: str, left_out: list[int]) -> Options:
        keys = hints.transaction + sample.named(*left_out)
        return {"layout": kind} | ({"transaction": keys} if left_out else {})

    if not sample.has_columns or len(columns) < 2:
        return [read_as("baskets", start) for start in starts]
    lines = _order_lines(sample, hints, columns, columns)
    if joined := [at for at in columns if signs.joiner(sample.column(at), len(columns) < 3)]:
        return lines + [{"layout": "baskets", "item": name} for name in sample.named(*joined[:2])]
    starts = [start for start in starts if len(start) < len(columns) - 1]
    ends = [[*starts[0], columns[-1]]] * (signs.are_even(rows) and signs.end_with_ids(rows))
    baskets = [read_as("baskets", left_out) for left_out in ends + starts]
    for mark in ", " if len(columns) == 2 else ():
        if mark in "".join(sample.column(columns[1])):
            baskets.append({"item": sample.named(columns[1])[0], "item_sep": mark})
    tables = [read_as("table", start) for start in starts]
    left_out = [at for at in columns if at in ids or holds_ids(sample, at)]
    counts = [parse_sign(c) for at in columns if at not in left_out for c in sample.column(at)]
    onehot = [read_as("onehot", left_out)] * (2 * len(left_out) <= len(columns) and 0 in counts)
    if signs.are_padded(signs.unpadded(rows)):
        are_named = any(_ITEM_NAME.fullmatch(name) for name in sample.names)
        return [*lines * are_named, *baskets, *onehot, *tables, *lines * (not are_named)]
    if onehot and len(columns) > 4 * len(left_out) and 3 * counts.count(0) > len(counts):
        return [*onehot, *tables]
    is_wide = sample.headerless and not ids and len(columns) > _MOST_LINE_COLUMNS
    return [*onehot, *tables, *baskets, *lines] if is_wide else [*onehot, *lines, *tables, *baskets]


def holds_ids(sample: Sample, column: int, by_name: bool = False) -> bool:
    """Whether a column is named as ids are, or else has no quantities."""
    name, cells = sample.names[column], signs.filled(sample.column(column))
    if all(signs.is_flag(cell) or cell == name for cell in cells):
        return False
    if _ID_NAME.fullmatch(name) or (_KEY_NAME.match(name) and len(set(cells)) == len(cells) > 1):
        return True
    are_words = 2 * sum(math.isnan(parse_sign(cell)) for cell in cells) > len(cells)
    return not by_name and (are_words or len(set(cells)) == len(sample.column(column)) >= 8)


def _order_lines(sample: Sample, hints: Hints, keys: list[int], items: list[int]) -> list[Options]:
    """The likeliest key with its likeliest column of items, and the next where it is close."""
    names, cells = sample.names, sample.column

    def as_key(at: int) -> tuple:
        is_named = bool(_KEY_NAME.search(names[at]) or _ID_NAME.fullmatch(names[at]))
        may_be = len(set(cells(at))) > 1 and not _ITEM_NAME.search(names[at])
        return may_be, is_named, bool(runs := signs.runs(cells(at))), runs

    def as_item(at: int) -> tuple:
        has_words = any(cell[:1].isalpha() for cell in cells(at))
        return bool(_ITEM_NAME.search(names[at])), has_words, len(set(cells(at)))

    def varies(at: int, key: int) -> bool:
        orders, lines = len(set(cells(key))), set(zip(cells(key), cells(at), strict=False))
        return at != key and (len(lines) > orders or orders == len(cells(key)))

    def likeliest(columns: Iterable[int], score: Callable[[int], tuple]) -> list[int]:
        ranked = sorted(columns, key=score, reverse=True)[:2]
        return [at for at in ranked if score(at)[:-1] == score(ranked[0])[:-1]]

    if hints.transaction:
        return [{"item": name} for name in sample.named(*likeliest(items, as_item))]
    options = []
    for key in likeliest((at for at in keys if all(cells(at))), as_key):
        varying = [at for at in items if varies(at, key)]
        days = [at for at in varying if re.search("(?i)date|day", names[at])][:1]
        for item in sample.named(*likeliest(set(varying) - set(days), as_item)):
            for order in dict.fromkeys([(key, *days), (key,)]):
                options.append({"transaction": sample.named(*order), "item": item})
    return options
