"""All that a result knows besides its rows, and the form of that in a manifest."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.arrow import from_bytes, to_bytes
from fimdist.engines.families import Decoder
from fimdist.options import Query
from fimdist.runtime.records import recorded
from fimdist.runtime.spill.storage import Storage
from fimdist.store.catalog import Catalog
from fimdist.store.parts import Mined, Part, write_file
from fimdist.store.rows.comparison_form import ComparisonForm
from fimdist.store.rows.forms import ItemsetForm, RuleForm
from fimdist.store.summary import Summary

recorded(Decoder)


@recorded
class Contents(NamedTuple):
    kind: str  # "itemsets", "rules" or "comparison"
    options: dict[str, Any]
    summary: Summary  # of the run that mined the itemsets
    catalog: Catalog
    by_length: dict[int, int]  # the number of rows that hold so many items
    parts: list[Part]
    history: tuple[dict[str, Any], ...] = ()
    """What was done to the rows since mining: each a `step`, such as "filter", and its options."""
    extras: Mapping[str, str] = {}
    """The name and the NumPy type of each stored column that does not follow from the counts."""
    after: Summary | None = None
    """In a comparison, of the later data. `summary` and `catalog` are then of the earlier."""

    @classmethod
    def of_mined(cls, mined: Mined, query: Query) -> "Contents":
        summary, catalog, parts = mined
        return cls("itemsets", query.as_record(), summary, catalog, summary.by_length, parts)

    def form(self) -> Any:
        """The columns of the rows: an `ItemsetForm`, a `RuleForm` or a `ComparisonForm`."""
        if self.after is None:
            return self._form(self.catalog)
        later = self.catalog._replace(transactions=self.after.transactions)
        return ComparisonForm(self._form(self.catalog), self._form(later))

    def _form(self, catalog: Catalog) -> Any:
        if "measures" in self.options:
            return RuleForm(catalog, self.options["measures"], self.extras)
        return ItemsetForm(catalog, self.extras)

    @property
    def names(self) -> dict[Any, str]:
        """By label, the name of each frequent item that has one."""
        if self.catalog.names is None:
            return {}
        pairs = zip(self.catalog.labels.to_pylist(), self.catalog.names.to_pylist(), strict=True)
        return {label: name for label, name in pairs if name is not None}

    @property
    def whole(self) -> "Contents":
        """The totals of all rows. `GroupedContents` has the same attribute, for all its groups."""
        return self

    def with_parts(self, parts: Iterable[Part]) -> "Contents":
        """With as many of these parts as it has now, in place of its own."""
        return self._replace(parts=list(islice(parts, len(self.parts))))

    def for_folder(self, storage: Storage) -> "Contents":
        """Readers learn the columns from a part, so an empty result gets one too."""
        return self._replace(parts=self.parts or [write_file(self.form(), storage, "empty", [])])

    def rows(self) -> int:
        return sum(self.by_length.values())

    def items(self) -> int:
        """The number of items in all rows together."""
        return sum(length * rows for length, rows in self.by_length.items())

    def as_manifest(self) -> dict[str, Any]:
        """Only msgpack's own types, and maps with string keys, so that any reader can open it."""
        summary, names = _summary_fields(self.summary), self.catalog.names
        return {
            "kind": self.kind,
            "options": self.options,
            "transactions": summary.pop("transactions"),
            "summary": summary,
            "labels": to_bytes(self.catalog.labels),
            "item_names": None if names is None else to_bytes(names),
            "item_counts": self.catalog.item_counts.astype("<i8").tobytes(),
            "counted_within": list(self.catalog.counted_within),
            "by_length": _pairs(self.by_length),
            "history": list(self.history),
            "extras": dict(self.extras),
            "after": self.after and _summary_fields(self.after),
        }

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "Contents":
        transactions, fields = manifest["transactions"], manifest["summary"]
        labels = from_bytes(manifest["labels"])
        labels.validate(full=True)  # Kernels trust its offsets.
        item_counts = np.frombuffer(manifest["item_counts"], "<i8")
        within = tuple(manifest.get("counted_within", manifest["options"]["include"]))
        names = from_bytes(manifest["item_names"]) if manifest.get("item_names") else None
        return cls(
            manifest["kind"],
            manifest["options"],
            _summary_of(fields | {"transactions": transactions}),
            Catalog.of(labels, item_counts, transactions)._replace(
                counted_within=within, names=names
            ),
            dict(manifest["by_length"]),
            list(manifest["parts"]),
            tuple(manifest.get("history", ())),
            manifest.get("extras", {}),
            _summary_of(manifest["after"]) if manifest.get("after") else None,
        )


def _summary_fields(summary: Summary) -> dict[str, Any]:
    return summary._asdict() | {"by_length": _pairs(summary.by_length)}


def _summary_of(fields: dict[str, Any]) -> Summary:
    lacking: dict[str, Any] = {"files": 0, "file_names": []}  # in format version 1
    return Summary(**lacking | fields)._replace(by_length=dict(fields["by_length"]))


def _pairs(by_length: dict[int, int]) -> list[list[int]]:
    return [[length, rows] for length, rows in sorted(by_length.items())]
