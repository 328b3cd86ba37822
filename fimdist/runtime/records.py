"""Task results and plans as msgpack. Unlike a pickle, a record that is read runs no code."""

from enum import IntEnum
from typing import Any, TypeVar

import msgpack
import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_bytes, to_bytes

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}


class _Code(IntEnum):
    """msgpack extension types. Manifests may hold them, so the numbers are fixed."""

    TUPLE = 1
    NAMED_TUPLE = 2
    BIG_INT = 3
    NUMPY = 4
    ARROW = 5


def recorded(named_tuple: Class) -> Class:
    """Let a NamedTuple be part of a record."""
    _CLASSES[_name(named_tuple)] = named_tuple
    return named_tuple


def pack(value: Any) -> bytes:
    """Encode plain Python values, NumPy and Arrow arrays, and `recorded` named tuples."""
    return msgpack.packb(value, default=_extend, strict_types=True)


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, ext_hook=_restore, strict_map_key=False)


def _name(named_tuple: type) -> str:
    return f"{named_tuple.__module__}.{named_tuple.__qualname__}"


def _extend(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return _ext(_Code.NUMPY, [value.dtype.str, list(value.shape), value.tobytes()])
    if isinstance(value, pa.Array):
        return msgpack.ExtType(_Code.ARROW.value, to_bytes(value))
    if isinstance(value, dict):
        return dict(value)
    if type(value) is int:
        return _ext(_Code.BIG_INT, hex(value))
    if type(value) is tuple:
        return _ext(_Code.TUPLE, list(value))
    if _name(type(value)) in _CLASSES:
        return _ext(_Code.NAMED_TUPLE, [_name(type(value)), *value])
    raise TypeError(f"a {_name(type(value))} cannot be recorded")


def _ext(code: _Code, content: Any) -> msgpack.ExtType:
    return msgpack.ExtType(code.value, pack(content))


def _restore(code: int, data: bytes) -> Any:
    match _Code(code):
        case _Code.TUPLE:
            return tuple(unpack(data))
        case _Code.NAMED_TUPLE:
            name, *fields = unpack(data)
            return _CLASSES[name](*fields)
        case _Code.BIG_INT:
            return int(unpack(data), 16)
        case _Code.NUMPY:
            dtype, shape, values = unpack(data)
            return np.frombuffer(values, dtype).reshape(shape).copy()
        case _Code.ARROW:
            return from_bytes(data)
