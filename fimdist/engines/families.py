"""Itemsets in the compact form that the search finds them in, and how to spell them out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedItemsets, Lists, ListsBuffer, list_at, take
from fimdist.core.jit.arrays import (
    ConstInt64s,
    ConstUInt32s,
    Int64s,
    UInt32s,
    signed,
)
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.runs import sort_run
from fimdist.core.jit.vectors import SLACK


class Families(NamedTuple):
    """Itemsets with their perfect extensions set aside.

    Family f holds items[f], in any order. The last optional[f] of them are perfect extensions:
    each may be in or out, which makes 2 ** optional[f] itemsets of one count.
    """

    items: Lists
    optional: ConstUInt32s
    counts: ConstInt64s

    @classmethod
    def plain(cls, items: Lists, counts: ConstInt64s) -> "Families":
        """Itemsets with no perfect extension set aside."""
        return cls(items, np.zeros(len(counts), np.uint32), counts)

    def take(self, rows: np.ndarray) -> "Families":
        return take(self, rows)


class Decoder(NamedTuple):
    """Spells out the members of families, within the length limits; codes[item] names an item."""

    codes: ConstUInt32s
    min_length: int
    max_length: int

    def expand(self, families: Families, max_codes: int) -> Iterator[CodedItemsets]:
        """The itemsets, in fresh arrays of about `max_codes` codes each."""
        if not len(families.counts):
            return
        lengths = families.items.lengths()
        longest = int(lengths.max())
        members = 1 << np.minimum(families.optional, 24, dtype=np.int64)  # more fill any batch
        capacity = min(max_codes, int(members @ lengths)) + longest
        rows = min(max_codes, int(members.sum()))
        cursor = _Cursor(
            np.array([0, -1]), np.empty(longest, np.int64), np.empty(longest + SLACK, np.uint32)
        )
        while cursor.position[0] < len(lengths):
            out, counts = ListsBuffer.allocate(rows, capacity), np.empty(rows, np.int64)
            if n := _expand(families, self, cursor, out, counts):
                yield CodedItemsets(out.filled(n), counts[:n])


class _Cursor(NamedTuple):
    position: Int64s  # the family, and how many extensions the next member takes (-1: not begun)
    picks: Int64s  # which extensions those are
    member: UInt32s  # its codes, not yet sorted


@kernel
def _expand(
    families: Families, decoder: Decoder, cursor: _Cursor, out: ListsBuffer, counts: Int64s
) -> int:
    """Fill `out` from the cursor on, and return the number of itemsets."""
    family, size = cursor.position[0], cursor.position[1]
    picks, member = cursor.picks, cursor.member
    n = end = 0
    while family < len(families.counts):
        items = list_at(families.items, family)
        optional = signed(families.optional[family])
        core = len(items) - optional
        for at in range(core):
            member[at] = decoder.codes[items[at]]
        if size < 0:
            size = _first_picks(picks, max(0, decoder.min_length - core))
        while size <= min(optional, decoder.max_length - core):
            if n == len(counts) or end + core + size > len(out.codes):
                cursor.position[0], cursor.position[1] = family, size
                return n
            for at in range(size):
                member[core + at] = decoder.codes[items[core + picks[at]]]
            sort_run(member, 0, core + size, out.codes, end)
            end += core + size
            counts[n] = families.counts[family]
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
