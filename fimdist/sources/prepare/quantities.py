"""Cells of any type as numbers: the weights of transactions, and one-hot quantities."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.core.labels.encoding import encode, filled_mask, is_text
from fimdist.errors import InputError
from fimdist.sources.batch import MAX_WEIGHT

_PRESENT = {"true", "t", "yes", "y", "x"}
_ABSENT = {"false", "f", "no", "n", "?", "na", "n/a", "nan", "null", ""}


def to_weights(values: pa.Array, locate: Callable[[int], str]) -> np.ndarray:
    weights = _to_numbers(values, _parse_weight, missing=np.float64(np.nan))
    whole = (weights >= 0) & (weights <= MAX_WEIGHT) & (weights == np.floor(weights))
    if not whole.all():
        row = int(whole.argmin())
        raise InputError(
            f"{locate(row)}: a weight must be a whole number from 0 to {MAX_WEIGHT}, "
            f"not {values[row].as_py()!r}"
        )
    return weights.astype(np.int64)


def to_quantities(cells: pa.Array) -> np.ndarray:
    """Only the sign counts, so single precision will do. NaN where a cell is no quantity."""
    return _to_numbers(cells, parse_sign, missing=np.float32(0))


def _to_numbers(
    values: pa.Array, parse: Callable[[str], float], missing: np.floating
) -> np.ndarray:
    """The number in each cell, or NaN where it holds something else. Text gets `missing`'s type."""
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.uint8())
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers, filled = to_numpy(values), filled_mask(values)
    else:
        codes, labels, filled = encode(values)
        texts = (labels if is_text(labels.type) else labels.cast(pa.string())).to_pylist()
        numbers = np.array([*map(parse, texts), missing], missing.dtype).take(codes)
    return numbers if filled is None else np.where(filled, numbers, missing)


def _parse_weight(text: str) -> float:
    """Three digits after the point may be a thousands group, as in 1.000, so that is refused."""
    whole, _, zeros = text.strip().replace(",", ".").partition(".")
    exact = whole.isdecimal() and not zeros.strip("0") and len(zeros) != 3
    return float(whole) if exact else np.nan


def parse_sign(text: str) -> float:
    """1 for a one-hot cell that is present, 0 for absent, -1 for negative, NaN for all else."""
    word = text.strip().lower()
    if word in _PRESENT or word in _ABSENT:
        return word in _PRESENT
    try:
        return np.sign(float(word.replace(",", ".")))
    except ValueError:
        return np.nan
