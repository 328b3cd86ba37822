"""Filters and bins the rows of the first pass, and counts what the result should say about them."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.labels.encoding import is_list, plain
from fimdist.errors import InputError
from fimdist.runtime.records import recorded
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.hints import Column, Hints
from fimdist.sources.infer.layout import Layout
from fimdist.sources.infer.sample import Sample
from fimdist.sources.piece import Piece
from fimdist.sources.prepare import bins
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.item_names import PairCounter
from fimdist.sources.prepare.quantities import to_weights
from fimdist.sources.prepare.row_options import Bins
from fimdist.sources.source import Source
from fimdist.sources.staging import Pass, Prepared

CutPoints = dict[str, list[float]]

_ITEMS_PER_FRAME = 1 << 19


@recorded
class RowCounts(NamedTuple):
    """What one task has seen."""

    kept: int
    left_out: int
    item_names: Spill  # blocks of `Pairs`
    cut_points: CutPoints  # by the columns' own names


class _Preparer:
    """Serves one task."""

    def __init__(self, cuts: dict[Column, list[float]], names: PairCounter) -> None:
        self._cuts, self._names = cuts, names
        self.kept = self.left_out = 0
        self.cut_points: CutPoints = {}

    def frames(self, piece: Piece, max_items: int) -> Iterator[Frame]:
        layout, preparation = piece.layout, piece.layout.preparation
        cuts = {_item_place(layout, column): cuts for column, cuts in self._cuts.items()}
        self.cut_points |= {layout.names[layout.items[at]]: own for at, own in cuts.items()}
        for frame in piece.frames(max_items):
            if where := preparation.where:
                kept = where.holds(_by_name(frame, layout), frame.locate)
                self.left_out += frame.rows - (rows := int(np.count_nonzero(kept)))
                if not rows:
                    continue
                frame = frame if rows == frame.rows else _filtered(frame, layout, kept)
            self.kept += frame.rows
            if value := preparation.value:
                worth = value.numbers(_by_name(frame, layout), frame.locate)
                frame = frame._replace(values=worth)
            if preparation.item_name is not None:
                self._names.add(frame.items[0], frame.consulted[preparation.item_name])
            yield _binned(frame, layout, cuts) if cuts else frame


@dataclass(frozen=True)
class _PreparedPiece(Piece):
    raw: Piece
    preparer: _Preparer

    def frames(self, max_items: int) -> Iterator[Frame]:
        return self.preparer.frames(self.raw, max_items)


def _by_name(frame: Frame, layout: Layout) -> dict[str, pa.Array]:
    return {layout.names[at]: cells for at, cells in frame.consulted.items()}


def _filtered(frame: Frame, layout: Layout, kept: np.ndarray) -> Frame:
    """Of the consulted columns, it has only those that are still needed."""
    mask, preparation = from_numpy(kept), layout.preparation

    def rows_of(cells: pa.Array) -> pa.Array:
        width = len(cells) // frame.rows
        return _filter(cells, mask if width == 1 else from_numpy(np.repeat(kept, width)))

    summed = preparation.value.columns if preparation.value else ()
    return Frame(
        rows=mask.true_count,
        keys=list(map(rows_of, frame.keys)),
        items=list(map(rows_of, frame.items)),
        weights=frame.weights and rows_of(frame.weights),
        locate=lambda row: frame.locate(int(np.flatnonzero(kept)[row])),
        groups=list(map(rows_of, frame.groups)),
        consulted={
            at: rows_of(cells)
            for at, cells in frame.consulted.items()
            if at == preparation.item_name or layout.names[at] in summed
        },
    )


def _filter(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """Arrow's `filter` takes no string views, such as Polars makes, not even inside lists."""
    views = pa.string_view(), pa.binary_view()
    if is_list(cells.type) and cells.type.value_type in views:
        cells = cells.cast(pa.large_list(plain(cells.values[:0]).type))
    return (plain(cells) if cells.type in views else cells).filter(mask)


def _item_place(layout: Layout, column: Column) -> int:
    """Where a binned column stands among those that give items."""
    at = Sample("the input", layout.names, lambda _: []).find(column)
    if at not in layout.items:
        raise InputError(f"the column {layout.names[at]!r} gives no items, so it has no bins")
    return layout.items.index(at)


def _item_columns(frame: Frame, layout: Layout) -> list[pa.Array]:
    """One array for each, also where a reader gave all cells row after row."""
    if len(frame.items) == (width := len(layout.items)):
        return list(frame.items)
    firsts = np.arange(frame.rows) * width
    return [frame.items[0].take(from_numpy(firsts + at)) for at in range(width)]


def _binned(frame: Frame, layout: Layout, cuts: dict[int, list[float]]) -> Frame:
    columns, names = _item_columns(frame, layout), layout.names_of(layout.items)
    for at, own in cuts.items():
        numbers = bins.to_numbers(columns[at], names[at], frame.locate)
        columns[at] = bins.as_items(numbers, names[at], own)
    return frame._replace(items=columns, binned=tuple(cuts))


@dataclass
class PreparingPass(Pass):
    """A pass whose tasks get their pieces prepared. It keeps what they have counted."""

    cuts: dict[Column, list[float]] = field(default_factory=dict)
    counts: list[RowCounts] = field(default_factory=list)

    def apply(self, stage: str, function: Callable, *args: Any) -> list:
        outcomes = super().apply(stage, _prepared_task, self.cuts, function, *args)
        self.counts = [counts for _, counts in outcomes]
        return [result for result, _ in outcomes]

    def outcome(self, source: Source, hints: Hints, rows_skipped: int) -> Prepared:
        if hints.where and not any(counts.kept for counts in self.counts):
            raise InputError(f"no row of {source.name} meets the condition {hints.where.text!r}")
        about = {
            "rows_left_out": rows_skipped + sum(counts.left_out for counts in self.counts),
            "files_skipped": source.files_skipped,
            "cut_points": dict(sorted(ChainMap(*(c.cut_points for c in self.counts)).items())),
        }
        names = [counts.item_names for counts in self.counts]
        return Prepared(about, None if hints.item_name is None else names)

    def with_bins(self, wanted: Sequence[tuple[Column, Bins]]) -> "PreparingPass":
        """Where only the number of bins is given, finding the cut points takes a pass."""
        cuts = {column: list(own) for column, own in wanted if isinstance(own, tuple)}
        numbers = {column: own for column, own in wanted if isinstance(own, int)}
        if not numbers:
            return replace(self, cuts=cuts)
        storage, repeatable = self.run.storage, self
        if self.on_driver:
            inputs = [[piece.repeatable(storage) for piece in pieces] for pieces in self.inputs]
            repeatable = replace(self, inputs=inputs)
        spills = repeatable.apply("bins", _sort_numbers, list(numbers))

        def cut_points() -> list[list[float]]:
            blocks = (
                partial(storage.read, spills, range(at, at + 1)) for at in range(len(numbers))
            )
            return list(map(bins.quantiles, blocks, numbers.values()))

        found = self.run.remember("cut points", cut_points)
        storage.delete(spills)
        return replace(repeatable, cuts=cuts | dict(zip(numbers, found, strict=True)))


def _prepared_task(
    pieces: list[Piece],
    storage: Storage,
    name: str,
    cuts: dict[Column, list[float]],
    function: Callable,
    *args: Any,
) -> tuple[Any, RowCounts]:
    with storage.spill(f"{name}-names") as writer:
        preparer = _Preparer(cuts, names := PairCounter(writer))
        prepared = [_PreparedPiece(p.layout, p.label_type, p.size, p, preparer) for p in pieces]
        result = function(prepared, storage, name, *args)
        names.flush()
    return result, RowCounts(preparer.kept, preparer.left_out, writer.spill, preparer.cut_points)


def _sort_numbers(pieces: list[Piece], storage: Storage, name: str, binned: list[Column]) -> Spill:
    def rows(piece: Piece) -> Iterator[tuple[list[np.ndarray], np.ndarray | None]]:
        layout = piece.layout
        places, names = [_item_place(layout, c) for c in binned], layout.names_of(layout.items)
        for frame in piece.frames(_ITEMS_PER_FRAME):
            columns = _item_columns(frame, layout)
            numbers = [bins.to_numbers(columns[at], names[at], frame.locate) for at in places]
            yield numbers, frame.weights and to_weights(frame.weights, frame.locate)

    with storage.spill(name) as writer:
        bins.spill_sorted((some for piece in pieces for some in rows(piece)), writer)
    return writer.spill
