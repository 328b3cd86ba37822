"""The name of each item code: its most frequent one among the order lines."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.labels.encoding import encode, is_text
from fimdist.errors import InputError
from fimdist.runtime.spill.storage import SpillWriter
from fimdist.sources.prepare.conversion import TEXT, converted

_HELD_BYTES = 2 << 20
# For the frequent items' names, before one of each is chosen: some 400,000 names of 40 bytes.
_MAX_BYTES = 24 << 20


class Pairs(NamedTuple):
    """How many lines have each code with each name."""

    codes: pa.Array
    names: pa.Array
    counts: np.ndarray

    @classmethod
    def of(cls, codes: pa.Array, names: pa.Array, counts: np.ndarray | None = None) -> "Pairs":
        """The distinct pairs. A line that lacks its code or its name has none."""
        code, name = encode(codes), encode(names)
        width = max(len(name.labels), 1)
        keys = code.codes * np.int64(width) + name.codes
        masks = [side.filled for side in (code, name) if side.filled is not None]
        kept = np.logical_and.reduce(masks) if masks else slice(None)
        pairs = encode(from_numpy(keys[kept]))
        sums = np.bincount(pairs.codes, None if counts is None else counts[kept], len(pairs.labels))
        rows, columns = map(from_numpy, np.divmod(to_numpy(pairs.labels)[sums > 0], width))
        texts = name.labels if is_text(name.labels.type) else converted(name.labels, TEXT)
        texts = texts.cast(pa.string())
        return cls(code.labels.take(rows), texts.take(columns), sums[sums > 0].astype(np.int64))

    @classmethod
    def merged(cls, parts: list["Pairs"]) -> "Pairs":
        codes, names, counts = zip(*parts, strict=True)
        return cls.of(pa.concat_arrays(codes), pa.concat_arrays(names), np.concatenate(counts))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)


class PairCounter:
    """Adds up pairs in memory, and writes them to spill when there are many."""

    def __init__(self, writer: SpillWriter) -> None:
        self._writer = writer
        self._parts: list[Pairs] = []
        self._nbytes = 0

    def add(self, codes: pa.Array, names: pa.Array) -> None:
        if not len((pairs := Pairs.of(codes, names)).counts):
            return
        if self._parts and pairs.codes.type != self._parts[0].codes.type:
            self.flush()
        self._parts.append(pairs)
        self._nbytes += pairs.nbytes
        if self._nbytes > 2 * _HELD_BYTES:
            self._parts = [Pairs.merged(self._parts)]
            self._nbytes = self._parts[0].nbytes
            if self._nbytes > _HELD_BYTES:
                self.flush()

    def flush(self) -> None:
        if self._parts:
            self._writer.add(0, *Pairs.merged(self._parts))
        self._parts, self._nbytes = [], 0


def most_frequent_names(blocks: Iterable[tuple], labels: pa.Array) -> pa.Array:
    """For each label its name, with ties to the smallest, or null."""
    import pyarrow.compute as pc

    parts, merged_bytes = [], 0
    for codes, names, counts in blocks if len(labels) else ():
        places = pc.index_in(codes.cast(labels.type), labels)
        parts.append(Pairs.of(places, names, counts))
        if sum(part.nbytes for part in parts) > merged_bytes + min(merged_bytes, _MAX_BYTES // 4):
            parts = [Pairs.merged(parts)]
            if (merged_bytes := parts[0].nbytes) > _MAX_BYTES:
                raise InputError(
                    f"the frequent items have over {_MAX_BYTES >> 20} MiB of different names; "
                    "item_name=... must be a column with a few names for each code"
                )
    if not parts or not len((pairs := Pairs.merged(parts)).counts):
        return pa.nulls(len(labels), pa.string())
    places = to_numpy(pairs.codes)
    order = np.lexsort((to_numpy(pc.rank(pairs.names)), -pairs.counts, places))
    named, firsts = np.unique(places[order], return_index=True)
    best = pc.index_in(from_numpy(np.arange(len(labels), dtype=named.dtype)), from_numpy(named))
    return pairs.names.take(from_numpy(order[firsts])).take(best)
