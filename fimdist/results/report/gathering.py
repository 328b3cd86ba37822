"""A result's batches, gathered into one table whose lists hold codes."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings, to_measures, to_numpy
from fimdist.results.about.glossary import columns_of
from fimdist.results.report.best_rows import BestRows
from fimdist.results.report.findings import scores
from fimdist.results.report.section import Section
from fimdist.store.catalog import positions
from fimdist.store.contents import Contents


class Gathered:
    """The rows of all sections. Codes number the items' labels, and after them the groups.

    Each row also has its `score`, and the number of `transactions` that its shares are of.
    """

    def __init__(self, sections: list[Section], group_by: list[str]) -> None:
        self._sections, self._grouped = sections, bool(group_by)
        catalogs = [section.contents.catalog.labels for section in sections]
        filled = [labels for labels in catalogs if len(labels)] or catalogs[:1]
        encoded = pc.dictionary_encode(pa.concat_arrays(filled))
        self._labels = encoded.dictionary
        self.n_items = len(self._labels)
        ends = np.cumsum(list(map(len, catalogs)))
        self._codes = np.split(to_numpy(encoded.indices), ends[:-1])  # by a section's own code
        self._names = np.full(self.n_items, None)
        for section, codes in zip(sections, self._codes, strict=True):
            if (names := section.contents.catalog.names) is not None:
                self._names[codes] = names.to_pylist()
        tables = self._tables()
        first = next(tables)
        self.columns = [
            column._replace(title=", ".join(group_by)) if column.name == "group" else column
            for column in columns_of(first.column_names)
            if not column.name.startswith(("transactions", "score"))
        ]
        main = [column.name for column in self.columns if column.main and column.style != "items"]
        led_by = ["score", *(name for name in main if name != "p")]  # A small p is a high score.
        self.best_rows = BestRows(first.schema, self.n_items + len(sections), led_by)
        for table in chain([first], tables):
            self.best_rows.add(table)

    def labels(self, codes: np.ndarray) -> list[tuple[str, str | None]]:
        """The label of each of these ascending codes, and its name if it has one."""
        n_items = np.searchsorted(codes, self.n_items)
        items = self._labels.take(from_numpy(codes[:n_items])).to_pylist()
        keys = (self._sections[code - self.n_items].key for code in codes[n_items:])
        groups = [(" · ".join(map(_key_text, key)), None) for key in keys]
        return [*zip(map(str, items), self._names[codes[:n_items]], strict=True), *groups]

    def name_of(self, label: str) -> str | None:
        """For a label that an option names."""
        (code,) = positions(from_strings([label]), self._labels) if self._names.any() else [-1]
        return self._names[code] if code >= 0 else None

    def transactions_with(self) -> np.ndarray:
        """By code. Groups do not know each other's items, so there only groups have a count."""
        counts = np.zeros(self.n_items + len(self._sections), np.int64)
        if self._grouped:
            counts[self.n_items :] = [each.contents.summary.transactions for each in self._sections]
        else:
            counts[self._codes[0]] = self._sections[0].contents.catalog.item_counts
        return counts

    def _tables(self) -> Iterator[pa.RecordBatch]:
        for number, (contents, batches, _) in enumerate(self._sections):
            for batch in batches:
                columns = {
                    name: self._recoded(column, number)
                    for name, column in zip(batch.schema.names, batch.columns, strict=True)
                }
                if self._grouped:
                    group = np.full(len(batch), self.n_items + number, np.int32)
                    columns["group"] = _lists(np.arange(len(batch) + 1, dtype=np.int32), group)
                for name, total in _transactions(contents).items():
                    columns[name] = from_numpy(np.full(len(batch), total, float))
                table = pa.record_batch(columns)
                yield table.append_column("score", from_numpy(scores(table)))

    def _recoded(self, column: pa.Array, section: int) -> pa.Array:
        """Lists get the common codes, and numbers become floats with NaN for null."""
        if pa.types.is_list(column.type):
            return _lists(to_numpy(column.offsets), self._codes[section][to_numpy(column.values)])
        return from_numpy(to_measures(column).astype(float, copy=False))


def _transactions(contents: Contents) -> dict[str, int]:
    if contents.after is None:
        return {"transactions": contents.summary.transactions}
    return {
        "transactions_before": contents.summary.transactions,
        "transactions_after": contents.after.transactions,
    }


def _lists(offsets: np.ndarray, codes: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(from_numpy(offsets), from_numpy(codes))


def _key_text(value: Any) -> str:
    return "(missing)" if value is None else str(value) or "(empty)"
