"""Itemsets in the compact form that the search finds them in, and how to spell them out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedItemsets, Lists, ListsBuffer, take
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.core.jit.vectors import CELL_LANES, SLACK, below, compress, load, popcount, store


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


def count_members(
    core: int, optional: int, min_length: int, max_length: int
) -> Iterator[tuple[int, int]]:
    """Each wanted length in a family of this shape, and how many members have it."""
    for length in range(max(core, min_length), min(core + optional, max_length) + 1):
        yield length, math.comb(optional, length - core)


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
        codes = np.empty(len(families.items.codes) + SLACK, np.uint32)
        _rename(families.items.codes, self.codes, codes)
        renamed = families._replace(items=families.items._replace(codes=codes))
        cursor = _Cursor(
            np.array([0, -1]), np.empty(longest, np.int64), np.empty(longest + SLACK, np.uint32)
        )
        while cursor.position[0] < len(lengths):
            out, counts = ListsBuffer.allocate(rows, capacity + SLACK), np.empty(rows, np.int64)
            if n := _expand(renamed, self, cursor, out, counts):
                yield CodedItemsets(out.filled(n), counts[:n])


class _Cursor(NamedTuple):
    position: Int64s  # the family, and how many extensions the next member takes (-1: not begun)
    picks: Int64s  # which extensions those are
    member: UInt32s  # its codes, not yet sorted


class _Family(NamedTuple):
    codes: ConstUInt32s  # from its first on
    core: int
    optional: int
    support: int


@kernel
def _rename(items: ConstUInt32s, codes: ConstUInt32s, renamed: UInt32s) -> None:
    for at in range(unsigned(len(items))):
        renamed[at] = codes[items[at]]


@kernel
def _expand(
    families: Families, decoder: Decoder, cursor: _Cursor, out: ListsBuffer, counts: Int64s
) -> int:
    """Fill `out` from the cursor on, and return the number of itemsets."""
    (offsets, codes), n = families.items, 0
    for at in range(cursor.position[0], len(families.counts)):
        start, optional = signed(offsets[at]), signed(families.optional[at])
        length = offsets[at + 1] - start
        family = _Family(codes[start:], length - optional, optional, families.counts[at])
        if cursor.position[1] < 0 and _is_small(family, decoder, out, n):
            n = _write_subsets(family, cursor.member, out, counts, n)
        else:
            n = _write_combinations(family, decoder, cursor, out, counts, n)
            if cursor.position[1] >= 0:
                cursor.position[0] = at
                return n
    cursor.position[0] = len(families.counts)
    return n


@inline
def _is_small(family: _Family, decoder: Decoder, out: ListsBuffer, n: int) -> bool:
    """Whether it fits a vector, and all its members are wanted and fit after n others."""
    length = family.core + family.optional
    if length > min(CELL_LANES, decoder.max_length) or family.core < decoder.min_length:
        return False
    members, room = 1 << family.optional, len(out.codes) - SLACK - out.offsets[unsigned(n)]
    return (n + members < len(out.offsets)) & (members * length <= room)


@inline
def _write_subsets(
    family: _Family, ordered: UInt32s, out: ListsBuffer, counts: Int64s, n: int
) -> int:
    """Sort the family once, so that each member is a choice of its lanes. Returns the new n."""
    length, extensions = family.core + family.optional, 0
    codes, used = load(family.codes, 0), (1 << length) - 1
    for at, code in enumerate(family.codes[:length]):
        rank = popcount(below(codes, code) & used)
        ordered[unsigned(rank)] = code
        extensions |= (at >= family.core) << rank
    codes, end, left_out = load(ordered, 0), signed(out.offsets[unsigned(n)]), extensions
    for member in range(n, n + (1 << family.optional)):
        store(out.codes, end, compress(codes, used ^ left_out))
        end += length - popcount(left_out)
        counts[unsigned(member)], out.offsets[unsigned(member + 1)] = family.support, end
        left_out = (left_out - 1) & extensions
    return n + (1 << family.optional)


@inline
def _write_combinations(
    family: _Family, decoder: Decoder, cursor: _Cursor, out: ListsBuffer, counts: Int64s, n: int
) -> int:
    """Write members of the wanted lengths, shortest first, while they fit. Returns the new n."""
    (codes, core, optional, count), (position, picks, member) = family, cursor
    size, end = position[1], signed(out.offsets[n])
    copy_run(codes, 0, core, member, 0)
    if size < 0:
        size = _first_picks(picks, max(0, decoder.min_length - core))
    while size <= min(optional, decoder.max_length - core):
        if n == len(counts) or end + core + size + SLACK > len(out.codes):
            position[1] = size
            return n
        for at in range(size):
            member[core + at] = codes[core + picks[at]]
        sort_run(member, 0, core + size, out.codes, end)
        end += core + size
        counts[n], out.offsets[n + 1] = count, end
        n, size = n + 1, _next_picks(picks, size, optional)
    position[1] = -1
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
