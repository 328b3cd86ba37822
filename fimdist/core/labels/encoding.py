"""Values of any type become numbers that index distinct labels."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, string_offsets, to_mask, to_numpy
from fimdist.core.jit.arrays import ConstUInt32s
from fimdist.core.labels.interner import USUAL_STRINGS, Interner, Spans
from fimdist.errors import InputError

# Integers are their own numbers while that leaves the job few unused labels to look up.
_VALUES_PER_UNUSED_LABEL = 4
_FEW_LABELS = 1 << 10
_LARGEST_EXACT_FLOAT = 2**53
_PLAIN_TYPES = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


class Encoded(NamedTuple):
    """Value v is labels[codes[v]], unless it is null or empty."""

    codes: ConstUInt32s
    labels: pa.Array
    filled: np.ndarray | None  # False for null and empty values; None if there are none


def encode(values: pa.Array, expected: int = 0) -> Encoded:
    """Number the values, of which about `expected` are distinct. A NaN counts as null."""
    kind = label_type(values.type)
    if values.null_count == len(values):
        nothing = pa.nulls(0, kind)
        return Encoded(np.zeros(len(values), np.uint32), nothing, np.zeros(len(values), bool))
    if pa.types.is_dictionary(values.type):
        return _encode_dictionary(values)
    filled = filled_mask(values := plain(values))
    if filled is not None:
        codes = np.zeros(len(values), np.uint32)
        codes[filled], labels, _ = encode(values.filter(from_numpy(filled)))
        return Encoded(codes, labels, filled)
    expected = max(expected, min(len(values), USUAL_STRINGS))
    if pa.types.is_integer(kind):
        return _encode_integers(to_numpy(values), expected)
    if is_text(kind):
        interner = Interner(expected)
        return Encoded(interner.add(Spans.of(values)), interner.strings(), None)
    hashed = (_exact_floats(values) if pa.types.is_floating(kind) else values).dictionary_encode()
    return Encoded(to_numpy(hashed.indices).view(np.uint32), hashed.dictionary, None)


def relabel(codes: ConstUInt32s, labels: pa.Array) -> Encoded:
    """The codes for labels that may repeat, or be null or empty."""
    entries = encode(labels, len(labels))
    filled = None if entries.filled is None else entries.filled.take(codes)
    if not np.array_equal(entries.codes, np.arange(len(labels))):
        codes = entries.codes.take(codes)
    return Encoded(codes, entries.labels, filled)


def plain(values: pa.Array) -> pa.Array:
    """The values in a form that all of Arrow's functions take."""
    if pa.types.is_dictionary(values.type):
        return plain(values.dictionary).take(values.indices)
    if values.type == pa.uuid():
        hashed = values.storage.dictionary_encode()
        names = [str(UUID(bytes=value)) for value in hashed.dictionary.to_pylist()]
        return from_strings(names).take(hashed.indices)
    kind = _plain_type(values.type)
    return values if kind == values.type else values.cast(kind)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.Decimal32Type | pa.Decimal64Type):
        return pa.decimal128(kind.precision, kind.scale)
    return _PLAIN_TYPES[kind] if kind in list(_PLAIN_TYPES) else kind


def filled_mask(values: pa.Array) -> np.ndarray | None:
    """False where a plain array is null, NaN or an empty string; None if it nowhere is."""
    filled = np.ones(len(values), bool) if values.null_count else None
    if pa.types.is_floating(values.type):
        filled = ~np.isnan(to_numpy(values))
    elif is_text(values.type):
        filled = np.diff(string_offsets(values)) > 0
    if filled is None:
        return None
    if values.null_count:
        filled &= to_mask(values.is_valid())
    return None if filled.all() else filled


def trimmed(values: pa.Array) -> pa.Array:
    """Text, or lists of it, less the white space at its ends, by Unicode's rules."""
    import pyarrow.compute as pc

    if is_list(values.type):
        return pa.ListArray.from_arrays(values.offsets, trimmed(values.values))
    return pc.utf8_trim_whitespace(values) if is_text(values.type) else values


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    views = pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | views)


def label_type(kind: pa.DataType) -> pa.DataType:
    """The type of the labels that values of this type give."""
    if pa.types.is_dictionary(kind):
        return label_type(kind.value_type)
    if is_text(kind) or kind == pa.uuid():
        return pa.string()
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise InputError(f"an item or key must be a single value, such as a name, not {kind}")
    if pa.types.is_interval(kind):
        raise InputError("an interval cannot be an item or key; convert the column to text")
    return _plain_type(kind)


def common_type(kinds: Iterable[pa.DataType], what: str = "items") -> pa.DataType:
    """The one type that holds the labels of several parts of the input."""
    found = set(map(label_type, kinds)) - {pa.null()}
    if len(found) < 2:
        return found.pop() if found else pa.null()
    if all(map(pa.types.is_integer, found)):
        return pa.uint64() if pa.uint64() in found else pa.int64()
    names = " and ".join(sorted(map(str, found)))
    raise InputError(f"the {what} have mixed types, {names}; convert them to one type")


def _encode_dictionary(values: pa.DictionaryArray) -> Encoded:
    indices, valid = _as_codes(to_numpy(values.indices)), filled_mask(values.indices)
    if valid is None:
        return relabel(indices, values.dictionary)
    codes, labels, filled = relabel(indices * valid, values.dictionary)
    return Encoded(codes, labels, valid if filled is None else valid & filled)


def _encode_integers(values: np.ndarray, expected: int) -> Encoded:
    """Those in a narrow range need no hashing."""
    room = max(_FEW_LABELS, len(values) // _VALUES_PER_UNUSED_LABEL)
    # Seen unsigned, a negative number is large: one pass shows that all lie in 0 .. room.
    low, high = 0, int(values.view(f"u{values.itemsize}").max())
    if high >= min(room, np.iinfo(values.dtype).max):
        low, high = int(values.min()), int(values.max())
    if high - low < room:
        codes = values.astype(np.uint32) - np.uint32(low % 2**32) if low else _as_codes(values)
        return Encoded(codes, from_numpy(np.arange(low, high + 1, dtype=values.dtype)), None)
    # The bytes that span the range tell its numbers apart, and short strings are found fastest.
    interner = Interner(expected)
    codes = interner.add(Spans.of_numbers(values, -(-(high - low).bit_length() // 8)))
    labels = np.empty(len(interner), values.dtype)
    labels[codes] = values
    return Encoded(codes, from_numpy(labels), None)


def _as_codes(numbers: np.ndarray) -> ConstUInt32s:
    return numbers.view(np.uint32) if numbers.itemsize == 4 else numbers.astype(np.uint32)


def _exact_floats(values: pa.Array) -> pa.Array:
    numbers = to_numpy(values)
    if float(np.abs(numbers).max()) >= _LARGEST_EXACT_FLOAT:
        raise InputError(
            f"{np.abs(numbers).max()} is a floating-point number too large to tell from its "
            "neighbours; keep such items and keys as integers or text"
        )
    return from_numpy(numbers + 0)  # -0.0 becomes 0.0
