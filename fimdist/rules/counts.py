"""A hash table from itemsets to their counts, for one bucket of the join.

    records:  | length | count, low | count, high | code | code | ... | length | ...
    slots:    the low half of a hash, above the position of its record; 0 is a free slot

A hash only finds the record. The whole itemset is compared before its count is used.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedItemsets, Lists, list_at
from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, UInt64s
from fimdist.core.jit.compiler import inline, kernel, view
from fimdist.core.jit.hashing import HALF, bucket_of
from fimdist.core.jit.vectors import prefetch
from fimdist.rules.candidate_rules import Subsets, hash_itemset
from fimdist.runtime.cancel import check_cancelled

_HEAD = 3
_SLOTS_PER_ITEMSET = 2
# How many look-ups ahead a record is fetched, and its slot twice as many, to overlap cache misses.
_AHEAD = 8


class CountTable(NamedTuple):
    records: UInt32s
    slots: UInt64s

    @staticmethod
    def bytes_for(length: int) -> int:
        """The memory that an itemset of this length takes."""
        return 4 * (_HEAD + length) + 8 * _SLOTS_PER_ITEMSET

    @classmethod
    def build(cls, batches: Iterable[CodedItemsets], batch_bytes: int) -> "CountTable":
        """An itemset that is given several times keeps its largest count."""
        # A record is as large as its row in a batch. Position 0 stays unused.
        records = np.empty(1 + batch_bytes // 4, np.uint32)
        ends, n = [1], 0
        for itemsets in batches:
            ends.append(_append(itemsets, records, ends[-1]))
            n += len(itemsets.counts)
        table = cls(records, np.zeros(_SLOTS_PER_ITEMSET * n + 1, np.uint64))
        for start, end in pairwise(ends):
            check_cancelled()
            _link(table, start, end)
        return table

    def look_up(self, lists: Lists, subsets: Subsets) -> Int64s:
        """The count of each subset, or 0 where the table lacks it."""
        counts = np.empty(len(subsets.rows), np.int64)
        _look_up(self, lists, subsets, counts)
        return counts


@kernel
def _append(itemsets: CodedItemsets, records: UInt32s, end: int) -> int:
    for row, count in enumerate(itemsets.counts):
        items, record = list_at(itemsets.items, row), records[end:]
        record[0], record[1], record[2] = len(items), count, count >> 32
        for at, code in enumerate(items):
            record[np.uint64(_HEAD + at)] = code
        end += _HEAD + len(items)
    return end


@kernel
def _link(table: CountTable, position: int, end: int) -> None:
    while position < end:
        items = _items(table, position)
        hashed = hash_itemset(items)
        slot = _find(table, items, len(items), hashed)
        rival = _position(table.slots[slot])
        if not rival or _count(table, rival) < _count(table, position):
            table.slots[slot] = (hashed << HALF) | np.uint64(position)
        position += _HEAD + len(items)


@kernel
def _look_up(table: CountTable, lists: Lists, subsets: Subsets, out: Int64s) -> None:
    hashes = subsets.hashes
    for at, row in enumerate(subsets.rows):
        if at + 2 * _AHEAD < len(hashes):
            prefetch(table.slots, _home(table, hashes[at + 2 * _AHEAD]))
            prefetch(table.records, _position(table.slots[_home(table, hashes[at + _AHEAD])]))
        slot = _find(table, list_at(lists, row), subsets.skips[at], hashes[at])
        position = _position(table.slots[slot])
        out[at] = _count(table, position) if position else 0


@inline
def _find(table: CountTable, items: ConstUInt32s, skip: int, hashed: np.uint64) -> np.uint64:
    """The slot of `items` less the one at `skip`, or else the free slot where it belongs."""
    slot = _home(table, hashed)
    while table.slots[slot]:
        entry = table.slots[slot]
        alike = entry >> HALF == np.uint32(hashed)
        if alike and _matches(table, _position(entry), items, skip):
            break
        slot = np.uint64(0) if slot + np.uint64(1) == len(table.slots) else slot + np.uint64(1)
    return slot


@inline
def _matches(table: CountTable, position: int, items: ConstUInt32s, skip: int) -> bool:
    """Whether the record holds exactly `items` less the one at `skip`."""
    stored = _items(table, position)
    if len(stored) != len(items) - (skip < len(items)):
        return False
    difference = 0
    for at, code in enumerate(stored):
        difference |= code ^ items[np.uint64(at + (at >= skip))]
    return difference == 0


@inline
def _home(table: CountTable, hashed: np.uint64) -> np.uint64:
    return bucket_of(hashed << HALF, len(table.slots))


@inline
def _position(entry: np.uint64) -> int:
    return int(np.uint32(entry))


@view
def _items(table: CountTable, position: int) -> UInt32s:
    return table.records[position + _HEAD : position + _HEAD + table.records[position]]


@inline
def _count(table: CountTable, position: int) -> int:
    return table.records[position + 1] + table.records[position + 2] * 2**32
