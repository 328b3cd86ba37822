"""Keys of several columns, such as those of an order or of a group, as numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_mask
from fimdist.core.jit.arrays import ConstUInt32s
from fimdist.core.labels.encoding import encode, is_text, label_type


def number_keys(columns: Sequence[pa.Array], expected: int = 0) -> tuple[ConstUInt32s, int]:
    """A number for each row, the same where all columns agree; and a bound on those numbers.

    Null and empty text are keys too, and differ. A NaN counts as null.
    """
    codes, bound = _number_column(columns[0], expected)
    for column in columns[1:]:
        more, width = _number_column(column, 0)
        codes, bound = _number_column(from_numpy(codes * np.int64(width) + more), expected)
    return codes, bound


def _number_column(column: pa.Array, expected: int) -> tuple[ConstUInt32s, int]:
    codes, labels, filled = encode(column, expected)
    if filled is None:
        return codes, len(labels)
    is_empty_text = to_mask(column.is_valid()) & is_text(label_type(column.type))
    return np.where(filled, codes, len(labels) + is_empty_text).astype(np.uint32), len(labels) + 2
