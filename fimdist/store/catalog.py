"""The frequent items of a result, and the way between their labels and their codes."""

import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_mask, to_numpy
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.core.labels.interner import Interner, Spans
from fimdist.engines.families import Decoder
from fimdist.runtime.records import recorded


@recorded
class Catalog(NamedTuple):
    """A result's items. An item's code is its position in `labels`."""

    labels: pa.Array  # the frequent items, ascending
    item_counts: Int64s
    transactions: int
    decoder: Decoder
    counted_within: tuple[str, ...] = ()
    """`item_counts` covers only the transactions that hold these items. Format version 1 counted
    so under `include`; all later results count the whole data."""
    names: pa.Array | None = None  # with `item_name`: each label's, or null

    @classmethod
    def of(cls, labels: pa.Array, item_counts: Int64s, transactions: int) -> "Catalog":
        """For rows that are in their final codes already, and so need no decoding."""
        decoder = Decoder(np.arange(len(labels), dtype=np.uint32), 1, len(labels))
        return cls(labels, item_counts, transactions, decoder)


class LabelIndex:
    """Finds the codes of labels."""

    def __init__(self, labels: pa.Array) -> None:
        self._labels = labels
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return LabelIndex, (self._labels,)

    def encode(self, items: pa.Array) -> UInt32s:
        """The code of each item of a stored part. Strings come as a dictionary array."""
        if self._labels.type == pa.string():
            # Arrow's `index_in` would hash all the labels anew for each row group.
            with self._lock:
                found = self._interner.add(Spans.of(items.dictionary))
            codes = found.take(to_numpy(items.indices))
        else:
            codes = positions(items.cast(self._labels.type), self._labels).astype(np.uint32)
        if items.null_count or (len(codes) and codes.max() >= len(self._labels)):
            raise pa.ArrowInvalid("it holds an item that the manifest does not list")
        return codes

    def codes(self, labels: Iterable[Any]) -> UInt32s:
        """The distinct codes of a few labels that users name. "7" matches 7; unknown ones go."""
        found = {self._lookup.get(label, self._lookup.get(str(label))) for label in labels}
        return np.array(list(found - {None}), np.uint32)

    def mask(self, labels: Iterable[Any]) -> np.ndarray:
        """For each code, whether it is that of one of a few labels."""
        return np.isin(np.arange(len(self._labels)), self.codes(labels))

    @cached_property
    def _interner(self) -> Interner:
        interner = Interner(len(self._labels))
        interner.add(Spans.of(self._labels))
        return interner

    @cached_property
    def _lookup(self) -> dict[Any, int]:
        labels = self._labels.to_pylist()
        return {key: code for code, label in enumerate(labels) for key in (str(label), label)}


def positions(labels: pa.Array, among: pa.Array) -> np.ndarray:
    """The position of each of many labels, or -1 for an unknown one."""
    import pyarrow.compute as pc

    if labels.type == pa.string() != among.type and not pa.types.is_integer(among.type):
        labels = pa.array([_parsed(label, among.type) for label in labels], among.type)
    if labels.type != among.type:
        labels, among = labels.cast(pa.string()), among.cast(pa.string())
    found = pc.index_in(labels, among)
    return np.where(to_mask(found.is_valid()), to_numpy(found), -1)


def _parsed(text: pa.Scalar, kind: pa.DataType) -> Any:
    """A time, a decimal or a truth value has several spellings, so it is compared by value."""
    try:
        return text.cast(kind).as_py()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
