"""All that a result knows besides its rows, and the form of that in a manifest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.arrow import from_bytes, to_bytes
from fimdist.engines.families import Decoder
from fimdist.store.catalog import Catalog
from fimdist.store.parts import Part
from fimdist.store.rows.forms import ItemsetForm, RuleForm
from fimdist.store.summary import Summary


class Contents(NamedTuple):
    kind: str  # "itemsets" or "rules"
    options: dict[str, Any]
    summary: Summary  # of the run that mined the itemsets
    catalog: Catalog
    by_length: dict[int, int]  # the number of rows that hold so many items
    parts: list[Part]
    history: tuple[dict[str, Any], ...] = ()
    """What was done to the rows since mining: each a `step`, such as "filter", and its options."""
    extras: Mapping[str, str] = {}
    """The name and the NumPy type of each stored column that does not follow from the counts."""

    def form(self) -> Any:
        """The columns of the rows: an `ItemsetForm` or a `RuleForm`."""
        if self.kind == "itemsets":
            return ItemsetForm(self.catalog, self.extras)
        return RuleForm(self.catalog, self.options["measures"], self.extras)

    def items(self) -> int:
        """The number of items in all rows together."""
        return sum(length * rows for length, rows in self.by_length.items())

    def as_manifest(self) -> dict[str, Any]:
        """Only msgpack's own types, and maps with string keys, so that any reader can open it."""
        summary = self.summary._asdict() | {"by_length": _pairs(self.summary.by_length)}
        return {
            "kind": self.kind,
            "options": self.options,
            "transactions": summary.pop("transactions"),
            "summary": summary,
            "labels": to_bytes(self.catalog.labels),
            "item_counts": self.catalog.item_counts.astype("<i8").tobytes(),
            "counted_within": list(self.catalog.counted_within),
            "by_length": _pairs(self.by_length),
            "history": list(self.history),
            "extras": dict(self.extras),
        }

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "Contents":
        transactions, fields = manifest["transactions"], manifest["summary"]
        fields = {"files": 0, "file_names": []} | fields  # Format version 1 has neither.
        fields = fields | {"transactions": transactions, "by_length": dict(fields["by_length"])}
        labels = from_bytes(manifest["labels"])
        labels.validate(full=True)  # Kernels trust its offsets.
        item_counts = np.frombuffer(manifest["item_counts"], "<i8")
        spelled_out = Decoder(np.arange(len(labels), dtype=np.uint32), 1, len(labels))
        within = tuple(manifest.get("counted_within", manifest["options"]["include"]))
        return cls(
            manifest["kind"],
            manifest["options"],
            Summary(**fields),
            Catalog(labels, item_counts, transactions, spelled_out, within),
            dict(manifest["by_length"]),
            list(manifest["parts"]),
            tuple(manifest.get("history", ())),
            manifest.get("extras", {}),
        )


def _pairs(by_length: dict[int, int]) -> list[list[int]]:
    return [[length, rows] for length, rows in sorted(by_length.items())]
