"""A hash table from itemsets to their counts, for one bucket of the join.

    records:  | length | count, low | count, high | code | code | ... | length | ...
    lines:    | 8 tags | the 8 positions of their records | 8 tags | ...

A line is one vector and one cache line, so a look-up tries its eight slots at once. A tag is half
of a hash, or 0 in a free slot. It only finds the record: the whole itemset is compared before its
count is used.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.arrow import pooled
from fimdist.core.coded import CodedItemsets, Lists, list_at
from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, UInt64s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import HALF, bucket_of
from fimdist.core.jit.runs import copy_run
from fimdist.core.jit.vectors import CELL_LANES, SLACK, below, load, prefetch, splat, trailing_zeros
from fimdist.rules.candidate_rules import Subsets, hash_itemset, with_slack
from fimdist.runtime.cancel import check_cancelled

_HEAD = 3
_SLOTS = CELL_LANES // 2  # in a line
_SLOTS_PER_ITEMSET = 2  # Under one itemset in a hundred then finds its line full.
# How many look-ups ahead a record is fetched, and its line twice as many, to overlap cache misses.
_AHEAD = 16


class CountTable(NamedTuple):
    records: UInt32s
    lines: UInt32s

    @staticmethod
    def bytes_for(length: int) -> int:
        """The memory that an itemset of this length takes."""
        return 4 * (_HEAD + length) + 8 * _SLOTS_PER_ITEMSET

    @classmethod
    def build(cls, batches: Iterable[CodedItemsets], batch_bytes: int) -> "CountTable":
        """An itemset that is given several times keeps its largest count."""
        # A record is as large as its row in a batch. Position 0 stays unused.
        records = pooled(1 + batch_bytes // 4 + SLACK, np.uint32)
        ends, n = [1], 0
        for items, counts, _ in batches:
            ends.append(_append(CodedItemsets(with_slack(items), counts), records, ends[-1]))
            n += len(counts)
        table = cls(records, pooled((_SLOTS_PER_ITEMSET * n // _SLOTS + 1) * CELL_LANES, np.uint32))
        table.lines[:] = 0
        for start, end in pairwise(ends):
            check_cancelled()
            _link(table, start, end, np.empty(2 * _AHEAD, np.uint64))
        return table

    def look_up(self, lists: Lists, subsets: Subsets) -> Int64s:
        """The count of each subset, or 0 where the table lacks it."""
        counts = pooled(len(subsets.rows), np.int64)
        _look_up(self, with_slack(lists), subsets, counts)
        return counts


@kernel
def _append(itemsets: CodedItemsets, records: UInt32s, end: int) -> int:
    for row, count in enumerate(itemsets.counts):
        length, record = len(list_at(itemsets.items, row)), records[end:]
        record[0], record[1], record[2] = length, count, count >> 32
        copy_run(itemsets.items.codes, itemsets.items.offsets[row], length, records, end + _HEAD)
        end += _HEAD + length
    return end


@kernel
def _link(table: CountTable, position: int, end: int, hashes: UInt64s) -> None:
    """Give the records their slots, a few at a time: first fetch their lines, then fill them."""
    records, lines = table
    while position < end:
        ahead = position
        n = 0
        while ahead < end and n < len(hashes):
            start, ahead = ahead + _HEAD, ahead + _HEAD + records[unsigned(ahead)]
            hashes[n] = hash_itemset(records[start:ahead])
            prefetch(lines, _home(table, hashes[n]))
            n += 1
        for hashed in hashes[:n]:
            start, length = position + _HEAD, signed(records[unsigned(position)])
            slot = _find(table, records, start, length, length, hashed)
            if not lines[slot] or _count(table, _position(table, slot)) < _count(table, position):
                lines[slot], lines[slot + _SLOTS] = _tag(hashed), position
            position = start + length


@kernel
def _look_up(table: CountTable, lists: Lists, subsets: Subsets, out: Int64s) -> None:
    hashes, one = subsets.hashes, unsigned(1)
    for at, row in enumerate(subsets.rows):
        if at + 2 * _AHEAD < len(hashes):
            prefetch(table.lines, _home(table, hashes[unsigned(at + 2 * _AHEAD)]))
            soon = hashes[unsigned(at + _AHEAD)]
            line = _home(table, soon)
            alike = _tagged(table, line, _tag(soon)) | 1 << _SLOTS - 1
            prefetch(table.records, _position(table, line + trailing_zeros(alike)))
        start, skip = signed(lists.offsets[unsigned(row)]), signed(subsets.skips[at])
        length = lists.offsets[unsigned(row) + one] - start
        slot = _find(table, lists.codes, start, length - (skip < length), skip, hashes[at])
        out[at] = _count(table, _position(table, slot)) if table.lines[unsigned(slot)] else 0


@inline
def _find(
    table: CountTable, codes: ConstUInt32s, start: int, length: int, skip: int, hashed: np.uint64
) -> int:
    """The slot of an itemset, or else the free slot where it belongs.

    The itemset is so many codes from `start` on, passing over the one at `skip`.
    """
    line = _home(table, hashed)
    while True:
        alike = _tagged(table, line, _tag(hashed))
        while alike:
            slot = line + trailing_zeros(alike)
            if _holds(table.records, _position(table, slot), codes, start, length, skip):
                return slot
            alike &= alike - 1
        free = _tagged(table, line, np.uint32(0))
        if free:
            return line + trailing_zeros(free)
        line = line + CELL_LANES if line + CELL_LANES < len(table.lines) else 0


@inline
def _holds(
    records: UInt32s, position: int, codes: ConstUInt32s, start: int, length: int, skip: int
) -> bool:
    """Whether the record's codes equal those before `skip`, and from there on the next ones."""
    if records[unsigned(position)] != length:
        return False
    done = 0
    while done < length:
        stored, early = load(records, position + _HEAD + done), _first_lanes(skip - done)
        equal = below(stored ^ load(codes, start + done), 1) & early
        equal |= below(stored ^ load(codes, start + done + 1), 1) & ~early
        if _first_lanes(length - done) & ~equal:
            return False
        done += CELL_LANES
    return True


@inline
def _first_lanes(n: int) -> int:
    return (1 << min(max(n, 0), CELL_LANES)) - 1


@inline
def _tagged(table: CountTable, line: int, tag: np.uint32) -> int:
    """A bit for each slot of the line that has this tag."""
    return below(load(table.lines, line) ^ splat(tag), 1) & _first_lanes(_SLOTS)


@inline
def _home(table: CountTable, hashed: np.uint64) -> int:
    return signed(bucket_of(hashed << HALF, len(table.lines) // CELL_LANES)) * CELL_LANES


@inline
def _tag(hashed: np.uint64) -> np.uint32:
    return np.uint32(hashed >> HALF | unsigned(1))


@inline
def _position(table: CountTable, slot: int) -> int:
    return signed(table.lines[unsigned(slot + _SLOTS)])


@inline
def _count(table: CountTable, position: int) -> int:
    return table.records[unsigned(position + 1)] + table.records[unsigned(position + 2)] * 2**32
