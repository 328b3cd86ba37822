"""Bridges between Arrow and NumPy that copy nothing.

pyarrow's own (`pa.array`, `Array.to_numpy`) import pandas where it is installed, which takes
longer than a small job does.
"""

import numpy as np
import pyarrow as pa


def to_numpy(array: pa.Array) -> np.ndarray:
    """A read-only view of an array of numbers. What lies under a null is arbitrary."""
    kind = array.type
    letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
    values = np.empty(0, f"{letter}{kind.byte_width}")
    if len(array):
        start = array.offset * values.itemsize
        values = np.frombuffer(array.buffers()[1], values.dtype, len(array), start)
    values.flags.writeable = False
    return values


def pooled(n: int, dtype: type[np.generic]) -> np.ndarray:
    """As `np.empty`, from Arrow's pool, which takes huge pages and uses freed ones again."""
    return np.frombuffer(pa.allocate_buffer(n * np.dtype(dtype).itemsize), dtype)


def to_mask(array: pa.Array) -> np.ndarray:
    """Booleans, which Arrow keeps as bits, unpacked."""
    return to_numpy(array.cast(pa.uint8())).view(bool)


def from_numpy(values: np.ndarray) -> pa.Array:
    """An Arrow view of a flat array of numbers. Only Booleans and strided arrays are copied."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_measures(values: np.ndarray) -> pa.Array:
    """As `from_numpy`, with a null for each NaN, which is how a ratio over zero is worked out."""
    array = from_numpy(values)
    if values.dtype.kind != "f" or not (undefined := np.isnan(values)).any():
        return array
    buffers = [from_numpy(~undefined).buffers()[1], array.buffers()[1]]
    return pa.Array.from_buffers(array.type, len(array), buffers)


def to_measures(array: pa.Array) -> np.ndarray:
    """The way back from `from_measures`."""
    values = to_numpy(array)
    return np.where(to_mask(array.is_valid()), values, np.nan) if array.null_count else values


def from_strings(strings: list[str]) -> pa.Array:
    """A few Python strings as an Arrow array."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return from_text(offsets, b"".join(encoded))


def from_text(offsets: np.ndarray, text: np.ndarray | bytes) -> pa.Array:
    """An Arrow view of strings: s is text[offsets[s]:offsets[s + 1]], with 32-bit offsets."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def string_offsets(strings: pa.Array) -> np.ndarray:
    """Where each string of a `string` or `large_string` array starts, and the last one ends."""
    dtype = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    return np.frombuffer(strings.buffers()[1], dtype, strings.offset + len(strings) + 1)[
        strings.offset :
    ]


def to_bytes(array: pa.Array) -> bytes:
    """The array and its type, in Arrow's IPC format."""
    batch = pa.RecordBatch.from_arrays([array], names=[""])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def from_bytes(buffer: bytes | memoryview | pa.Buffer) -> pa.Array:
    """The array that `to_bytes` wrote, as a view of `buffer`."""
    return pa.ipc.open_stream(buffer).read_next_batch().column(0)


def starts_with(array: pa.Array, start: pa.Array) -> bool:
    """Whether the array begins with all of `start`, as a text reader's labels do with its last."""
    return array.type == start.type and array.slice(0, len(start)).equals(start)
