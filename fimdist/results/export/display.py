"""A small table as aligned text or as HTML. Labels stay text in both."""

import html
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from fimdist.core.terminal import printable


def as_text(table: pa.Table) -> str:
    columns = []
    for name, kind in zip(table.column_names, table.schema.types, strict=True):
        cells = [name, *map(_cell, table[name].to_pylist())]
        pad = str.rjust if pa.types.is_integer(kind) or pa.types.is_floating(kind) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def as_html(table: pa.Table) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", map(_cell, row.values())) for row in table.to_pylist())
    return f"<table>{line('th', table.column_names)}{body}</table>"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(printable(str(label)) for label in value) + "}"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return "" if value is None else printable(str(value))
