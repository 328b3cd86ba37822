"""Python values as Arrow arrays."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from numbers import Integral, Real
from operator import attrgetter
from uuid import UUID

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.errors import InputError

_PLAIN_DTYPES = np.typecodes["AllInteger"] + "fdO"  # and float32, float64 and objects
_NULL_TYPES = ("NAType", "NaTType", "MaskedConstant")  # those of pandas and NumPy
# Told the type, Arrow saves a pass over the values.
_ARROW_TYPES = {frozenset([int]): pa.int64(), frozenset([str]): pa.string()}


def check_names(names: Iterable[object], where: str) -> None:
    """Python's strings may hold half of a surrogate pair, which Arrow's may not."""
    for name in map(str, names):
        try:
            name.encode()
        except UnicodeEncodeError:
            raise InputError(f"{where}: the name {name!a:.60} is not valid Unicode") from None


def to_array(values: list, where: str) -> pa.Array:
    """Single values, or collections of them. None and NaN are null."""
    kinds = set(map(type, values))
    if not any(map(is_basket_type, kinds)):
        return _to_flat_array(values, kinds, where)
    if not all(map(is_basket_type, kinds)):
        for value in values:
            if not is_basket_type(type(value)) and not _is_null(value):
                raise InputError(f"{where}: a basket must be a list of items, not {value!r:.60}")
        values = [value if is_basket_type(type(value)) else () for value in values]
    offsets = np.zeros(len(values) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, values), np.int64, len(values)), out=offsets[1:])
    return pa.LargeListArray.from_arrays(from_numpy(offsets), _flattened(values, where))


def sample_of(values: list) -> pa.Array:
    """As `to_array`, with a stand-in for what that refuses: a fault only if the column is used."""
    try:
        return to_array(values, "")
    except InputError:
        holds_baskets = any(is_basket_type(type(value)) for value in values)
        return pa.array([["?"] if holds_baskets else "?"] * len(values))


def is_basket_type(kind: type) -> bool:
    is_single = issubclass(kind, str | bytes | Mapping) or kind.__name__ in _NULL_TYPES
    return issubclass(kind, Collection) and not is_single


def _flattened(baskets: list, where: str) -> pa.Array:
    """pandas holds a list column as NumPy arrays, which are slow to go through item by item."""
    are_arrays = set(map(type, baskets)) == {np.ndarray}
    forms = set(map(attrgetter("ndim", "dtype"), baskets)) if are_arrays else set()
    if len(forms) == 1 and baskets[0].ndim == 1 and baskets[0].dtype.char in _PLAIN_DTYPES:
        if (flat := np.concatenate(baskets)).dtype != object:
            return from_numpy(flat)
        items = flat.tolist()
    else:
        items = list(chain.from_iterable(baskets))
    return _to_flat_array(items, set(map(type, items)), where)


def _to_flat_array(values: list, kinds: set[type], where: str) -> pa.Array:
    families = set(map(_family, kinds - {type(None)}))
    if len(families) > 1 or any(kind.__name__ in _NULL_TYPES for kind in kinds):
        values = [None if _is_null(value) else value for value in values]
        families = set(map(_family, set(map(type, values)) - {type(None)}))
    if len(families) > 1 and families != {int, float}:
        names = " and ".join(sorted(family.__name__ for family in families))
        raise InputError(f"{where} has mixed types, {names}; convert them to one, such as str")
    if families == {UUID}:  # Older releases of pyarrow cannot convert them.
        values, families = [value and str(value) for value in values], {str}
    try:
        try:
            return pa.array(values, _ARROW_TYPES.get(frozenset(families)), from_pandas=True)
        except (OverflowError, pa.ArrowInvalid):
            if families != {int}:
                raise
            return pa.array(values, pa.uint64())
    except (OverflowError, UnicodeError, pa.ArrowException) as error:
        raise InputError(
            f"{where}: items must be text, 64-bit numbers or dates ({error})"
        ) from None


def _family(kind: type) -> type:
    """NumPy's scalars and other subclasses count as the built-in type."""
    for base, family in ((bool | np.bool_, bool), (str, str), (Integral, int), (Real, float)):
        if issubclass(kind, base):
            return family
    return kind


def _is_null(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating) and value != value
    return value is None or is_nan or type(value).__name__ in _NULL_TYPES
