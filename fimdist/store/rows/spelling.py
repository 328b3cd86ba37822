"""The labels' text as one buffer, from which kernels copy the label of a code."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fimdist.core.arrow import string_offsets
from fimdist.core.jit.arrays import Bytes, ConstBytes, ConstUInt32s, Int32s
from fimdist.core.jit.compiler import inline, kernel

# Text is copied in strides, which cross fewer cache lines than whole vectors would.
_STRIDE = 16


class Words(NamedTuple):
    """The text of code c is text[starts[c]:starts[c + 1]]. Spare bytes follow the last."""

    starts: ConstUInt32s
    text: ConstBytes

    @classmethod
    def of(cls, strings: pa.Array) -> "Words":
        starts = string_offsets(strings).view(np.uint32)
        text = np.frombuffer(strings.buffers()[2], np.uint8, starts[-1])
        return cls(starts, np.append(text, np.zeros(_STRIDE, np.uint8)))

    def widest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))


def gather(words: Words, codes: ConstUInt32s) -> pa.Array:
    """The strings of these codes; several times as fast as Arrow's `take`."""
    offsets = pa.allocate_buffer(4 * (len(codes) + 1))
    text, view = text_buffer(text_bytes(words, codes))
    _gather(words, codes, np.frombuffer(offsets, np.int32), view)
    return pa.Array.from_buffers(pa.string(), len(codes), [None, offsets, text])


def text_buffer(size: int) -> tuple[pa.Buffer, Bytes]:
    """Room for `put_word`, from Arrow's pool, which takes huge pages and uses freed ones again."""
    buffer = pa.allocate_buffer(size + _STRIDE)
    return buffer, np.frombuffer(buffer, np.uint8)


@kernel
def text_bytes(words: Words, codes: ConstUInt32s) -> int:
    starts, ends = words.starts, words.starts[1:]
    total = 0
    for code in codes:
        total += int(np.uint32(ends[code] - starts[code]))
    return total


@kernel
def _gather(words: Words, codes: ConstUInt32s, offsets: Int32s, out: Bytes) -> None:
    end = offsets[0] = 0
    for at, code in enumerate(codes):
        end = offsets[np.uint64(at + 1)] = put_word(words, code, out, end)


@inline
def put_word(words: Words, code: int, out: Bytes, end: int) -> int:
    """Copy whole strides; the next word overwrites what was too much."""
    start = int(np.int64(words.starts[code]))
    width = int(words.starts[np.uint64(code + 1)]) - start
    _copy_stride(out, end, words.text, start)
    done = _STRIDE
    while done < width:
        _copy_stride(out, end + done, words.text, start + done)
        done += _STRIDE
    return end + width


def _stride_copier(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """target[at:at + _STRIDE] = source[start:start + _STRIDE], as one load and one store."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, of = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            for kind, array, index in zip((target, source), args[::2], args[1::2], strict=True)
        )
        cgutils.raw_memcpy(builder, to, of, context.get_constant(types.intp, _STRIDE), 1)

    return types.none(target, types.intp, source, types.intp), emit


_copy_stride: Any = intrinsic(_stride_copier)
