"""The two forms of a batch of itemsets: compact as the search finds them, and spelled out."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fimdist.core.coded import Lists
from fimdist.core.jit.arrays import (
    ConstInt32s,
    ConstInt64s,
    ConstUInt32s,
    Int32s,
    Int64s,
    UInt32s,
    signed,
)
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.runs import sort_run
from fimdist.core.jit.vectors import SLACK


class Families(NamedTuple):
    """Itemsets with their perfect extensions set aside.

    Family f is items[offsets[f]:offsets[f + 1]], in any order. The last optional[f] of them are
    perfect extensions: each may be in or out, which makes 2 ** optional[f] itemsets of one count.
    """

    offsets: ConstInt32s
    items: ConstUInt32s
    optional: ConstUInt32s
    counts: ConstInt64s

    @classmethod
    def plain(cls, offsets: Int32s, items: UInt32s, counts: Int64s) -> "Families":
        """Itemsets with no perfect extension set aside."""
        return cls(offsets, items, np.zeros(len(counts), np.uint32), counts)

    def take(self, rows: Int64s) -> "Families":
        lists = Lists(self.offsets, self.items).take(rows)
        return Families(*lists, self.optional[rows], self.counts[rows])


Batch = TypeVar("Batch", bound=tuple)


def joined(batches: Iterable[Batch], size_of: Callable[[Batch], int], size: int) -> Iterator[Batch]:
    """Fewer and larger batches, of named tuples of arrays that begin with offsets."""
    waiting: list[Any] = []
    held = 0
    for batch in chain(batches, [None]):
        if batch is not None:
            waiting.append(batch)
            held += size_of(batch)
        if waiting and (batch is None or held >= size):
            offsets, *columns = zip(*waiting, strict=True)
            ends = np.concatenate([[0], *map(np.diff, offsets)]).cumsum(dtype=np.int32)
            yield waiting[0]._make([ends, *map(np.concatenate, columns)])
            waiting, held = [], 0


class Coded(NamedTuple):
    """Itemset s is codes[offsets[s]:offsets[s + 1]], ascending; a code is a label's position."""

    offsets: Int32s
    codes: UInt32s
    counts: Int64s


class Decoder(NamedTuple):
    """Spells out the members of families, within the length limits; codes[item] names an item."""

    codes: ConstUInt32s
    min_length: int
    max_length: int

    def expand(self, families: Families, max_codes: int) -> Iterator[Coded]:
        """The itemsets, in fresh arrays of about `max_codes` codes each."""
        if not len(families.counts):
            return
        lengths = np.diff(families.offsets)
        longest = int(lengths.max())
        members = 1 << np.minimum(families.optional, 24, dtype=np.int64)  # more fill any batch
        capacity = min(max_codes, int(members @ lengths)) + longest
        rows = min(max_codes, int(members.sum()))
        cursor = _Cursor(
            np.array([0, -1]), np.empty(longest, np.int64), np.empty(longest + SLACK, np.uint32)
        )
        while cursor.position[0] < len(lengths):
            out = Coded(
                np.empty(rows + 1, np.int32),
                np.empty(capacity, np.uint32),
                np.empty(rows, np.int64),
            )
            if n := _expand(families, self, cursor, out):
                yield Coded(out.offsets[: n + 1], out.codes[: out.offsets[n]], out.counts[:n])


class _Cursor(NamedTuple):
    position: Int64s  # the family, and how many extensions the next member takes (-1: not begun)
    picks: Int64s  # which extensions those are
    member: UInt32s  # its codes, not yet sorted


@kernel
def _expand(families: Families, decoder: Decoder, cursor: _Cursor, out: Coded) -> int:
    """Fill `out` from the cursor on, and return the number of itemsets."""
    family, size = cursor.position[0], cursor.position[1]
    picks, member = cursor.picks, cursor.member
    n = end = out.offsets[0] = 0
    while family < len(families.counts):
        items = families.items[families.offsets[family] : families.offsets[family + 1]]
        optional = signed(families.optional[family])
        core = len(items) - optional
        for at in range(core):
            member[at] = decoder.codes[items[at]]
        if size < 0:
            size = _first_picks(picks, max(0, decoder.min_length - core))
        while size <= min(optional, decoder.max_length - core):
            if n == len(out.counts) or end + core + size > len(out.codes):
                cursor.position[0], cursor.position[1] = family, size
                return n
            for at in range(size):
                member[core + at] = decoder.codes[items[core + picks[at]]]
            sort_run(member, 0, core + size, out.codes, end)
            end += core + size
            out.counts[n] = families.counts[family]
            n += 1
            out.offsets[n] = end
            size = _next_picks(picks, size, optional)
        family, size = family + 1, -1
    cursor.position[0] = family
    return n


@inline
def _first_picks(picks: Int64s, size: int) -> int:
    for at in range(min(size, len(picks))):
        picks[at] = at
    return size


@inline
def _next_picks(picks: Int64s, size: int, choices: int) -> int:
    """Step to the next combination, of this size or else the next, and return its size."""
    at = size - 1
    while at >= 0 and picks[at] == choices - size + at:
        at -= 1
    if at < 0:
        return _first_picks(picks, size + 1)
    picks[at] += 1
    for later in range(at + 1, size):
        picks[later] = picks[later - 1] + 1
    return size
