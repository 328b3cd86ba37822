"""The rows of the page, as its script reads them.

Each array is stored as byte planes (all first bytes, then all second bytes, and so on), which
deflate far better than whole numbers do, and then as Base64.
"""

import base64
import json
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.results.about.glossary import split_period
from fimdist.results.report.best_rows import lists_of
from fimdist.results.report.gathering import Gathered

# With the libraries and the text, the page then stays within 10 MB.
_MOST_BYTES = 8_800_000
_FEWEST_ROWS = 100
# Stored, these would take most of the page. The script works them out from the counts.
_DERIVED = ("support", "confidence", "lift", "leverage")
_EXACT = ("count", "antecedent_count", "consequent_count", "transactions", "value")


def fit(gathered: Gathered) -> tuple[pa.RecordBatch, dict[str, Any]]:
    """As many of the best rows as a page can hold, and their stored form."""
    table = gathered.best_rows.take()
    while True:
        payload = _encode(table, gathered)
        size = len(json.dumps(payload))
        if size <= _MOST_BYTES or len(table) <= _FEWEST_ROWS:
            return table, payload
        table = gathered.best_rows.take(
            max(_FEWEST_ROWS, int(len(table) * 0.95 * _MOST_BYTES / size))
        )


def _encode(table: pa.RecordBatch, gathered: Gathered) -> dict[str, Any]:
    """The page numbers only the labels that its rows use."""
    is_used = np.bincount(np.concatenate([codes for _, codes in lists_of(table)])) > 0
    used, page_codes = np.flatnonzero(is_used), np.cumsum(is_used) - 1
    payload: dict[str, Any] = {
        "length": len(table),
        "labels": _deflated(json.dumps(gathered.labels(used), ensure_ascii=False).encode()),
        "rowsWith": _planes(gathered.best_rows.rows_with[used].astype("<f8")),
        "lists": {},
        "numbers": {},
        "rounded": [],
    }
    for name in table.column_names:
        base, _ = split_period(name)
        if pa.types.is_list(table[name].type):
            lists = table[name]
            arrays = np.diff(to_numpy(lists.offsets)), page_codes[to_numpy(lists.flatten())]
            payload["lists"][name] = [_planes(array.astype("<u4")) for array in arrays]
        elif base in _EXACT:
            payload["numbers"][name] = _planes(to_numpy(table[name]).astype("<f8"))
        elif base not in (*_DERIVED, "score"):
            payload["numbers"][name] = _planes(_six_digits(to_numpy(table[name])))
            payload["rounded"].append(name)
    return payload


def _six_digits(values: np.ndarray) -> np.ndarray:
    """Rounded to the upper half of each float. Unlike a float32, that keeps a p-value's range."""
    return ((values.view(np.uint64) + (1 << 31)) >> 32 << 32).astype("<u8")


def _planes(values: np.ndarray) -> str:
    return _deflated(values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes())


def _deflated(data: bytes) -> str:
    # Higher levels take four times as long, to save a tenth.
    return base64.b64encode(zlib.compress(data, level=1)).decode()
