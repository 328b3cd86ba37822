"""A small table as aligned text or as HTML. Labels stay text in both."""

import html
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from fimdist.core.wording import printable
from fimdist.options import rounded_down

Names = Mapping[Any, str] | None  # of items, by their labels

_THRESHOLDS = ("support", "confidence", "lift", "improvement")


def as_text(table: pa.Table, names: Names = None) -> str:
    columns = []
    for name, kind in zip(table.column_names, table.schema.types, strict=True):
        cells = [name, *(_cell(name, value, names) for value in table[name].to_pylist())]
        pad = str.rjust if pa.types.is_integer(kind) or pa.types.is_floating(kind) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def as_html(table: pa.Table, names: Names = None) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    cell = partial(_cell, names=names)
    body = "".join(line("td", map(cell, row, row.values())) for row in table.to_pylist())
    return f"<table>{line('th', table.column_names)}{body}</table>"


def _item(label: Any, names: Names) -> str:
    return printable(f"{label} {names[label]}" if names and label in names else str(label))


def _cell(name: str, value: Any, names: Names) -> str:
    if name == "item":
        return _item(value, names)
    if isinstance(value, list):
        return "{" + ", ".join(_item(label, names) for label in value) + "}"
    if isinstance(value, float):
        if name.startswith(_THRESHOLDS) and value > 0:
            value = float(rounded_down(value, max(4, len(f"{value:.0f}"))))
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return "" if value is None else printable(str(value))
