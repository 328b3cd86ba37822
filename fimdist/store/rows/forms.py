"""The columns of the two kinds of table, and the way between their coded and their Arrow form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_measures, from_numpy, to_measures, to_numpy
from fimdist.core.coded import (
    BATCH_CODES,
    CodedItemsets,
    CodedRules,
    Lists,
    Rows,
    from_block,
    no_rows,
    to_block,
)
from fimdist.engines.families import Families
from fimdist.rules.measures import EXTRA, Counts, standard_measures
from fimdist.store.catalog import Catalog, LabelIndex
from fimdist.store.rows.expansion import cut
from fimdist.store.rows.spelling import Words, gather

LazyBatch = Callable[[], Rows]
"""Gives a bounded batch of rows. It is cheap to make, and several can be called in parallel."""

# Batches hold fewer codes where labels are wider than this, so that their text stays bounded too.
_USUAL_LABEL_BYTES = 16


class Form(ABC, Generic[Rows]):
    """A table's columns: its lists and counts, the measures derived from them, and any extras."""

    coded: type[Rows]
    stored: tuple[str, ...]  # the columns that coded rows hold, extras last
    lists: tuple[str, ...]  # those of them that hold labels
    batch_codes: int

    def __init__(self, catalog: Catalog, extras: Mapping[str, str] | None = None) -> None:
        """`extras` gives the name and the NumPy type of each further stored column."""
        self.catalog = catalog
        self.extras = dict(extras or {})
        self.stored = (*self.stored, *self.extras)
        self.label_index = LabelIndex(catalog.labels)
        self.words = Words.of(catalog.labels) if catalog.labels.type == pa.string() else None
        widest = max(self.words.widest() if self.words else 0, _USUAL_LABEL_BYTES)
        self.batch_codes = max(1, self.batch_codes * _USUAL_LABEL_BYTES // widest)

    @abstractmethod
    def measures(self, rows: Rows) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def lazy_batches(self, block: Sequence[np.ndarray]) -> Iterator[LazyBatch[Rows]]:
        """The rows of one block of a spill."""

    def columns(self, rows: Rows) -> dict[str, Any]:
        extras = self._extras(rows)
        stored = dict(zip(self.stored, rows[:-1], strict=False))
        return stored | self.measures(rows) | dict(zip(self.extras, extras, strict=True))

    def schema(self) -> pa.Schema:
        return self.to_arrow(no_rows(self.coded)).schema

    def labels(self, codes: np.ndarray) -> pa.Array:
        if self.words:
            return gather(self.words, codes)
        import pyarrow.compute as pc

        return pc.take(self.catalog.labels, from_numpy(codes), boundscheck=False)

    def to_arrow(
        self, rows: Rows, labels: Callable[[np.ndarray], pa.Array] | None = None
    ) -> pa.RecordBatch:
        columns = self.columns(rows)
        arrays = [
            _list_array(column, labels or self.labels)
            if isinstance(column, Lists)
            else from_measures(column)
            for column in columns.values()
        ]
        return pa.RecordBatch.from_arrays(arrays, names=list(columns))

    def from_arrow(self, batch: pa.RecordBatch) -> Rows:
        columns = (
            self._encode(batch[name]) if name in self.lists else to_measures(batch[name])
            for name in self.stored
        )
        return from_block(self.coded, to_block(tuple(columns)))

    def _extras(self, rows: Rows) -> tuple[np.ndarray, ...]:
        """Rows from `no_rows` lack the extra columns, so they get empty ones."""
        return rows.extras or tuple(np.empty(0, kind) for kind in self.extras.values())

    def _encode(self, lists: pa.ListArray) -> Lists:
        offsets = to_numpy(lists.offsets)
        return Lists(offsets - offsets[0], self.label_index.encode(lists.flatten()))


class ItemsetForm(Form[CodedItemsets]):
    coded = CodedItemsets
    lists = ("items",)
    stored = (*lists, "count")
    batch_codes = BATCH_CODES

    def measures(self, rows: CodedItemsets) -> dict[str, np.ndarray]:
        return {"support": rows.counts / (self.catalog.transactions or np.nan)}

    def lazy_batches(self, block: Sequence[np.ndarray]) -> Iterator[LazyBatch[CodedItemsets]]:
        if block[2].dtype == np.int64:  # `Families` would have their uint32 `optional` here.
            yield partial(from_block, CodedItemsets, block)
            return
        for families, codes in cut(
            from_block(Families, block), self.catalog.decoder, self.batch_codes
        ):
            yield partial(self._expand, families, codes)

    def _expand(self, families: Families, codes: int) -> CodedItemsets:
        (coded,) = self.catalog.decoder.expand(families, codes)
        return coded


class RuleForm(Form[CodedRules]):
    coded = CodedRules
    lists = ("antecedent", "consequent")
    stored = (*lists, "count", "antecedent_count", "consequent_count")
    batch_codes = BATCH_CODES // 4  # a rule has few codes for its many numbers

    def __init__(
        self, catalog: Catalog, measures: Sequence[str], extras: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(catalog, extras)
        self._derived = [name for name in measures if name not in self.extras]

    def measures(self, rows: CodedRules) -> dict[str, np.ndarray]:
        counts = Counts.of(rows, self.catalog.transactions)
        return standard_measures(counts) | {name: EXTRA[name](counts) for name in self._derived}

    def lazy_batches(self, block: Sequence[np.ndarray]) -> Iterator[LazyBatch[CodedRules]]:
        yield partial(from_block, CodedRules, block)


def _list_array(lists: Lists, labels: Callable[[np.ndarray], pa.Array]) -> pa.Array:
    items = labels(lists.codes)
    buffers = [None, pa.py_buffer(lists.offsets)]
    return pa.Array.from_buffers(
        pa.list_(items.type), len(lists.offsets) - 1, buffers, children=[items]
    )
