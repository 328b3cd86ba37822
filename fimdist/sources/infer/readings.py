"""The readings that a table in doubt allows, as options of `read`, the likeliest first."""

import math
import re
from typing import Any

from fimdist.sources.hints import Hints
from fimdist.sources.infer import signs
from fimdist.sources.infer.sample import Sample
from fimdist.sources.prepare.quantities import parse_sign

Options = dict[str, Any]

_ID_NAME = re.compile(r"(?i)(.*[\W_]|t|transaction|order|basket|customer|user)?id")
_KEY_NAME = re.compile(r"(?i)order|invoice|trans|basket|receipt|bill|session|member|customer|user")
_ITEM_NAME = re.compile(r"(?i)item|product|sku|code|article|description|good|movie|page")


class Doubt(Exception):
    """Each of the options would settle it. `settle` turns it into an error for the user."""

    def __init__(self, cause: str, options: list[Options]) -> None:
        self.cause, self.options = cause, options


def possible_layouts(sample: Sample, hints: Hints, columns: list[int]) -> list[Options]:
    """`columns` are those that may give items."""
    rows = sample.rows(others := [at for at in range(len(sample.names)) if at not in columns])
    if hints.item is not None:
        return [*_order_lines(sample, hints, others, columns), {"layout": "baskets"}]
    ids = len(columns) > 1 and int(holds_ids(sample, columns[0], by_name=True))
    while ids < len(columns[1:4]) and signs.start_with_ids([row[ids:] or [""] for row in rows]):
        ids += 1

    def layout(kind: str, left_out: list[int]) -> Options:
        keys = hints.transaction + sample.named(*left_out)
        return {"layout": kind} | ({"transaction": keys} if left_out else {})

    options = [layout("baskets", columns[:count]) for count in range(ids, -1, -1)]
    if not sample.has_columns or len(columns) < 2:
        return _order_lines(sample, hints, [], columns) + options
    if joined := [at for at in columns if signs.joiner(sample.column(at), len(columns) < 3)]:
        options = [{"layout": "baskets", "item": name} for name in sample.named(*joined[:2])]
    else:
        options.insert(len(options) * signs.are_padded(rows), layout("table", columns[:ids]))
        if len(columns) == 2 and " " in "".join(sample.column(columns[1])):
            options.append({"item": sample.named(columns[1])[0], "item_sep": "space"})
    lines = _order_lines(sample, hints, columns, columns)
    options = options + lines if signs.are_padded(rows) else lines + options
    words = [at for at in columns if holds_ids(sample, at)]
    counts = {cell for at in columns if at not in words for cell in sample.column(at)}
    if 2 * len(words) <= len(columns) and 0 in map(parse_sign, counts):
        options.insert(0, layout("onehot", sorted({*words, *columns[:ids]})))
    return options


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
    """The two likeliest keys, each with its two likeliest columns of items."""
    names, cells = sample.names, sample.column

    def as_key(at: int) -> tuple:
        is_named = bool(_KEY_NAME.search(names[at]) or _ID_NAME.fullmatch(names[at]))
        return not _ITEM_NAME.search(names[at]), is_named, signs.runs(cells(at))

    def as_item(at: int) -> tuple:
        has_words = any(cell[:1].isalpha() for cell in cells(at))
        return bool(_ITEM_NAME.search(names[at])), has_words, len(set(cells(at)))

    def varies(at: int, key: int) -> bool:
        orders, lines = len(set(cells(key))), set(zip(cells(key), cells(at), strict=False))
        return at != key and (len(lines) > orders or orders == len(cells(key)))

    items = sorted(items, key=as_item, reverse=True)
    if hints.transaction:
        return [{"item": name} for name in sample.named(*items[:2]) if sample.has_columns]
    options = []
    keys = sorted((at for at in keys if all(cells(at))), key=as_key, reverse=True)
    for key in keys[: 1 if keys and len(keys) < 3 and any(as_key(keys[0])[1:]) else 2]:
        varying = [at for at in items if varies(at, key)]
        days = [at for at in varying if re.search("(?i)date|day", names[at])][:1]
        for item in sample.named(*[at for at in varying if at not in days][:2]):
            for order in dict.fromkeys([(key, *days), (key,)]):
                options.append({"transaction": sample.named(*order), "item": item})
    return options
