"""Numbers distinct strings in the order that they first appear."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fimdist.core.arrow import from_text, string_offsets
from fimdist.core.jit.arrays import (
    Bytes,
    ConstBytes,
    ConstUInt32s,
    UInt32s,
    UInt64s,
    signed,
    unsigned,
)
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import GOLDEN, HALF
from fimdist.core.jit.runs import copy_run
from fimdist.core.jit.vectors import BITS, below, load, prefetch, trailing_zeros

WORD = 8
PADDING = BITS // 8
# A collision costs a mispredicted branch, and a free slot only four bytes.
_SLOTS_PER_STRING = 4
# Enough for most catalogues, in a table that the processor's cache holds.
USUAL_STRINGS = 1 << 13
# So many strings are looked up together, with a bit of a word for each. Against one at a time, that
# costs a quarter more for 1,000 labels, but saves a fifth for 60,000 and half for 200,000 long.
_BLOCK = 64
_MOSTLY_EMPTY = 4
_IS_HASH = unsigned(1 << 63)


class Spans(NamedTuple):
    """String s is text[starts[s]:ends[s]]. The text has `PADDING` spare bytes at its end."""

    text: ConstBytes
    starts: ConstUInt32s
    ends: ConstUInt32s

    @classmethod
    def of(cls, strings: pa.Array) -> "Spans":
        """The spans of an array of `string` or `large_string`."""
        bounds = string_offsets(strings)
        text = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[bounds[0] :]
        bounds = (bounds - bounds[0]).astype(np.uint32)
        return cls(_padded(text, int(bounds[-1])), bounds[:-1], bounds[1:])

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, width: int) -> "Spans":
        """The lowest `width` bytes of each number as a string."""
        starts = np.arange(0, numbers.nbytes, numbers.itemsize, dtype=np.uint32)
        return cls(_padded(numbers.view(np.uint8), numbers.nbytes), starts, starts + width)

    def select(self, which: np.ndarray | slice) -> "Spans":
        return Spans(self.text, self.starts[which], self.ends[which])

    def strings(self) -> pa.Array:
        """A copy, as an Arrow array."""
        offsets = np.zeros(len(self.starts) + 1, np.uint32)
        np.cumsum(self.ends - self.starts, out=offsets[1:])
        text = np.empty(offsets[-1] + PADDING, np.uint8)
        _gather(self, offsets, text)
        return from_text(offsets, text)


def _padded(text: np.ndarray, used: int) -> np.ndarray:
    has_room = len(text) >= used + PADDING
    return text if has_room else np.concatenate([text, np.zeros(PADDING, np.uint8)])


class _StringTable(NamedTuple):
    """An open-addressed hash table of strings: string i is text[offsets[i]:offsets[i + 1]]."""

    slots: UInt32s  # i + 1, or 0 where free
    keys: UInt64s  # the `_key` of string i at i + 1, after a 0 that is no string's key
    offsets: UInt32s
    text: Bytes

    @classmethod
    def empty(cls, strings: int, text_bytes: int) -> "_StringTable":
        return cls(
            slots=np.zeros(strings * _SLOTS_PER_STRING, np.uint32),
            keys=np.zeros(strings + 1, np.uint64),
            offsets=np.zeros(strings + 1, np.uint32),
            text=np.empty(text_bytes + PADDING, np.uint8),
        )


class Interner:
    """Remembers strings, so that each keeps its number from one call to the next."""

    def __init__(self, expected: int = USUAL_STRINGS) -> None:
        capacity = 1 << expected.bit_length()
        self._table, self._size = _StringTable.empty(capacity, capacity * 2 * WORD), 0
        self._keys = np.empty(_BLOCK, np.uint64)

    def __len__(self) -> int:
        return self._size

    def add(self, spans: Spans) -> UInt32s:
        """The number of each string."""
        numbers, done = np.empty(len(spans.starts), np.uint32), 0
        while True:
            rest = spans.select(slice(done, None))
            more, self._size = _intern(rest, numbers[done:], self._table, self._size, self._keys)
            if (done := done + more) == len(numbers):
                return numbers
            self._grow(int(spans.ends[done] - spans.starts[done]))

    def strings(self) -> pa.Array:
        """All strings so far, by number. Later calls of `add` leave the array as it is."""
        offsets = self._table.offsets[: self._size + 1]
        text = self._table.text[: offsets[-1]]
        if _MOSTLY_EMPTY * len(text) < len(self._table.text):  # A view would keep the table alive.
            offsets, text = offsets.copy(), text.copy()
        return from_text(offsets, text)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._table)

    def _grow(self, more_bytes: int) -> None:
        old, size = self._table, self._size
        strings, used = len(old.keys) - 1, int(old.offsets[size])
        strings *= 2 if size == strings else 1
        self._table = new = _StringTable.empty(strings, 2 * used + more_bytes + strings)
        new.keys[: size + 1] = old.keys[: size + 1]
        new.offsets[: size + 1] = old.offsets[: size + 1]
        new.text[:used] = old.text[:used]
        _fill_slots(new, size)


@kernel
def _intern(
    spans: Spans, numbers: UInt32s, table: _StringTable, size: int, keys: UInt64s
) -> tuple[int, int]:
    """Number the strings until the table is full. Returns how many are done, and its new size."""
    for first in range(0, len(numbers), _BLOCK):
        doubts = _guess(spans, first, numbers, table, keys)
        while doubts:
            at, key = first + trailing_zeros(doubts), keys[trailing_zeros(doubts)]
            doubts &= doubts - 1
            start = signed(spans.starts[at])
            length = signed(spans.ends[at]) - start
            slot = _find(table, key, spans.text, start, length)
            if table.slots[slot] == 0:
                used = signed(table.offsets[size])
                if size + 1 == len(table.keys) or used + length + PADDING > len(table.text):
                    return at, size
                copy_run(spans.text, start, length, table.text, used)
                size += 1
                table.slots[slot], table.keys[size], table.offsets[size] = size, key, used + length
            numbers[at] = table.slots[slot] - 1
    return len(numbers), size


@inline
def _guess(spans: Spans, first: int, numbers: UInt32s, table: _StringTable, keys: UInt64s) -> int:
    """Give each string of a block the number in its home slot. Returns a bit for each doubt.

    No branch depends on the table, so the cache misses of many strings overlap.
    """
    base, count = unsigned(first), unsigned(min(_BLOCK, len(numbers) - first))
    doubts, all_keys = 0, unsigned(0)
    for lane in range(count):
        start = signed(spans.starts[base + lane])
        keys[lane] = key = _key(spans.text, start, signed(spans.ends[base + lane]) - start)
        numbers[base + lane] = home = _home(table, key)
        prefetch(table.slots, home)
        all_keys |= key
    for lane in range(count):
        entry = table.slots[numbers[base + lane]]
        numbers[base + lane] = entry - 1
        doubts |= signed(table.keys[entry] != keys[lane]) << signed(lane)
    if all_keys >= _IS_HASH:  # Equal hashes prove nothing, so the text will be compared.
        for lane in range(count):
            prefetch(table.text, table.offsets[min(numbers[base + lane], len(table.keys) - 1)])
            doubts |= signed(keys[lane] >= _IS_HASH) << signed(lane)
    return doubts


@inline
def _find(table: _StringTable, key: int, text: np.ndarray, start: int, length: int) -> int:
    """The slot that holds the string, or else the free one where it belongs."""
    slot = _home(table, key)
    while table.slots[slot]:
        entry = table.slots[slot]
        if table.keys[entry] == key and (
            length < WORD or _holds(table, signed(entry) - 1, text, start, length)
        ):
            break
        slot = _next(table, slot)
    return slot


@kernel
def _fill_slots(table: _StringTable, size: int) -> None:
    for entry in range(1, size + 1):
        slot = _home(table, table.keys[entry])
        while table.slots[slot]:
            slot = _next(table, slot)
        table.slots[slot] = entry


@inline
def _home(table: _StringTable, key: int) -> int:
    return (key * GOLDEN) >> unsigned(64 - trailing_zeros(len(table.slots)))


@inline
def _next(table: _StringTable, slot: int) -> int:
    return (slot + unsigned(1)) & unsigned(len(table.slots) - 1)


@kernel
def _gather(spans: Spans, offsets: UInt32s, text: Bytes) -> None:
    for at in range(len(spans.starts)):
        start = signed(spans.starts[at])
        copy_run(spans.text, start, signed(spans.ends[at]) - start, text, signed(offsets[at]))


@kernel
def fill_keys(spans: Spans, keys: UInt64s) -> None:
    """Write a 64-bit key for each string: equal for equal strings, in any process."""
    for at in range(len(keys)):
        start = signed(spans.starts[at])
        keys[at] = _key(spans.text, start, signed(spans.ends[at]) - start)


@inline
def _key(text: np.ndarray, start: int, length: int) -> int:
    """A string shorter than a word, with a bit that marks its end; else a hash, top bit set."""
    if length < WORD:
        end_mark = unsigned(1) << unsigned(8 * length)
        return _word(text, start) & (end_mark - unsigned(1)) | end_mark
    # Four words a step, the last ones overlapping: most names take one, so the loop is predicted.
    key, at, last = unsigned(length), start, start + length - WORD
    while True:
        left = _absorb(_absorb(key, _word(text, min(at, last))), _word(text, min(at + WORD, last)))
        right = _absorb(GOLDEN, _word(text, min(at + 2 * WORD, last)))
        key = _absorb(left + right * GOLDEN, _word(text, min(at + 3 * WORD, last)))
        at += 4 * WORD
        if at >= start + length:
            return key | _IS_HASH


@inline
def _absorb(key: int, word: int) -> int:
    key = (key ^ word) * GOLDEN
    return key ^ key >> HALF


@inline
def _holds(table: _StringTable, number: int, text: np.ndarray, start: int, length: int) -> bool:
    """Whether the table's string `number` is this one."""
    stored = signed(table.offsets[number])
    if table.offsets[number + 1] - stored != length:
        return False
    for at in range(0, length, PADDING):
        equal = below(load(text, start + at) ^ load(table.text, stored + at), 1)
        if trailing_zeros(~equal) < min(length - at, PADDING):
            return False
    return True


def _emit_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    text, at = context.make_array(signature.args[0])(context, builder, args[0]), args[1]
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(WORD - 1))):
            cgutils.do_boundscheck(context, builder, index, text.nitems)
    address = builder.bitcast(builder.gep(text.data, [at]), ir.IntType(64).as_pointer())
    return builder.load(address, align=1)


# _word(text, at): the eight bytes from text[at] on, in one load.
_word: Any = intrinsic(lambda typing, text, at: (types.uint64(text, types.int64), _emit_word))
