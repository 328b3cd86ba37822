"""Hashes that route rows: the same in any process, whatever the width of a column's type."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.core.jit.hashing import GOLDEN, mix
from fimdist.core.labels.encoding import is_text
from fimdist.core.labels.interner import Spans, fill_keys


def hash_rows(columns: Sequence[pa.Array], salt: int) -> np.ndarray:
    """A 64-bit hash for each row of columns that hold no nulls."""
    hashes = np.full(1, salt, np.uint64) * GOLDEN
    for column in columns:
        hashes = mix(hashes ^ _words(column))
    return hashes


def _words(values: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(values.type):
        return _words(values.dictionary).take(to_numpy(values.indices))
    if pa.types.is_floating(values.type):
        return (to_numpy(values).astype(np.float64) + 0).view(np.uint64)
    if pa.types.is_integer(values.type) or pa.types.is_temporal(values.type):
        return to_numpy(values).astype(np.int64, copy=False).view(np.uint64)
    words = np.empty(len(values), np.uint64)
    fill_keys(Spans.of(values if is_text(values.type) else _as_strings(values)), words)
    return words


def _as_strings(values: pa.Array) -> pa.Array:
    """Bytes need not be UTF-8 to be hashed."""
    import pyarrow.compute as pc

    return pc.cast(values, options=pc.CastOptions(pa.string(), allow_invalid_utf8=True))
