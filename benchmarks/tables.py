"""Rows of measurements as Markdown tables."""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]


class Ratio(float):
    """A column of these gets a geometric mean."""

    def __str__(self) -> str:
        return f"{self:.2f}x"


def beside(ours: float, theirs: float, stopped: bool) -> tuple[Any, Any]:
    """Cells for a peer's seconds and our speed-up. If it was stopped, they are lower bounds."""
    ratio = Ratio(theirs / ours)
    return (f"over {theirs:g} s", f"over {ratio}") if stopped else (theirs, ratio)


def markdown(title: str, rows: Iterable[Row]) -> Iterator[str]:
    """The lines of a table, each as soon as its row is measured."""
    seen: list[Row] = []
    for row in rows:
        if not seen:
            yield from (f"\n### {title}\n", _line(row), _line("---" for _ in row))
        seen.append(row)
        yield _line(row.values())
    ratios = [
        [row[name] for row in seen if isinstance(row[name], Ratio)] for name in (seen or [[]])[0]
    ]
    if len(seen) > 1 and any(ratios):
        means = [Ratio(geometric_mean(column)) if column else "" for column in ratios]
        yield _line(["geometric mean", *means[1:]])


def _line(cells: Iterable) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(value: Any) -> str:
    if type(value) is float:
        return f"{value:.3f}" if value < 1 else f"{value:.2f}"
    return f"{value:,}" if type(value) is int else str(value)
