"""A block (a few flat arrays) as one checksummed Parquet cell, which reads back without a copy.

    | XXH3 of the rest | header length | header | array 0 | array 1 | ...

The header gives each array's type, its type in the cell and its length in bytes. Arrays start
at multiples of 8.
"""

import struct
from itertools import pairwise
from typing import Any

import msgpack
import numpy as np
from xxhash import xxh3_64_digest as checksum

from fimdist.core.arrow import from_bytes, to_bytes

Block = tuple[Any, ...]
"""One-dimensional NumPy arrays and Arrow arrays."""

_CHECKSUM_BYTES = 8
_PREFIX = struct.Struct(f"<{_CHECKSUM_BYTES}sI")
_ALIGNMENT = 8
_ARROW = "arrow"


def encode(block: Block) -> np.ndarray:
    """The cell for `block`. Integers take the narrowest type that holds them."""
    arrays = [a if isinstance(a, np.ndarray) else np.frombuffer(to_bytes(a), "u1") for a in block]
    stored = [_narrowest(array) for array in arrays]
    lengths = [len(array) * dtype.itemsize for array, dtype in zip(arrays, stored, strict=True)]
    kinds = [a.dtype.str if isinstance(a, np.ndarray) else _ARROW for a in block]
    header = msgpack.packb([kinds, [dtype.str for dtype in stored], lengths])
    starts = _starts(len(header), lengths)

    cell = np.empty(starts[-1], np.uint8)  # Padding is zeroed, or stale memory would be written.
    cell.data[: starts[0]] = (_PREFIX.pack(b"", len(header)) + header).ljust(starts[0], b"\0")
    for array, dtype, (start, end) in zip(arrays, stored, pairwise(starts), strict=True):
        values = np.frombuffer(cell, dtype, len(array), start)
        np.copyto(values, array, casting="unsafe")
        cell[start + values.nbytes : end] = 0
    cell.data[:_CHECKSUM_BYTES] = checksum(cell.data[_CHECKSUM_BYTES:])
    return cell


def decode(cell: bytes) -> Block:
    """The block in `cell`, read-only. Raises ValueError if the cell is not as it was written."""
    view = memoryview(cell)
    if view[:_CHECKSUM_BYTES] != checksum(view[_CHECKSUM_BYTES:]):
        raise ValueError("its checksum is wrong")
    _, header_length = _PREFIX.unpack_from(view)
    kinds, stored, lengths = msgpack.unpackb(view[_PREFIX.size : _PREFIX.size + header_length])
    starts = _starts(header_length, lengths)
    return tuple(
        _restore(view[start : start + length], kind, dtype)
        for kind, dtype, start, length in zip(kinds, stored, starts, lengths, strict=False)
    )


def narrow(array: np.ndarray) -> np.ndarray:
    """A copy in the narrowest type that holds it, for a block that waits long in memory."""
    return array.astype(_narrowest(array))


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _restore(data: memoryview, kind: str, stored: str) -> Any:
    if kind == _ARROW:
        return from_bytes(data)
    return read_only(np.frombuffer(data, stored).astype(kind, copy=False))


def _starts(header_length: int, lengths: list[int]) -> list[int]:
    """Where each array starts, and then where the cell ends."""
    starts = [0]
    for length in (_PREFIX.size + header_length, *lengths):
        starts.append(starts[-1] + length + -length % _ALIGNMENT)
    return starts[1:]


def _narrowest(array: np.ndarray) -> np.dtype:
    if array.dtype.kind not in "iu" or array.itemsize == 1 or not len(array):
        return array.dtype
    # Seen as unsigned, a negative number needs the full width, so one pass settles both ends.
    narrow = np.min_scalar_type(array.view(f"u{array.itemsize}").max())
    return narrow if narrow.itemsize < array.itemsize else array.dtype
