"""Making closed and maximal candidates global.

A task sees only the items after its pivots, so what it finds may have a superset elsewhere. Let e
be the last item in search order that extends such a candidate X. Then X + e is a candidate itself,
and e is one of its pivots. So each candidate gives a key for each pivot, itself less that item, and
a candidate is dropped if it equals a key: with the same count, where the target is closed.

The join has a hash table of its own, since it stores only the few keys that pass a Bloom filter.
Storing every candidate in the rules' `CountTable` measured three to five times as slow.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists, distinct, list_at
from fimdist.core.jit.arrays import (
    ConstInt64s,
    ConstUInt32s,
    ConstUInt64s,
    Int64s,
    UInt32s,
    UInt64s,
    signed,
    unsigned,
)
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.core.jit.hashing import bucket_of, mix
from fimdist.core.jit.vectors import prefetch
from fimdist.engines.families import Families

_NEXT, _HASH, _COUNT_LOW, _COUNT_HIGH, _LENGTH, _HEADER = range(6)
_HEAD_BYTES = 6  # a key's share of the heads and of the Bloom filter
_AHEAD = 12  # entries: about one wait for memory
_LOW = unsigned(2**32 - 1)


class Candidates(NamedTuple):
    """Itemsets that are closed, or maximal, in their own task. Candidate c has pivots[c] pivots."""

    items: Lists
    counts: ConstInt64s
    pivots: ConstUInt32s
    sums: ConstUInt64s  # of its items' hashes, so that a key's takes one subtraction

    @classmethod
    def of(cls, families: Families, n_pivots: int) -> "Candidates":
        sums = np.empty(len(families.counts), np.uint64)
        _add_up_hashes(families.items, sums)
        return cls(families.items, families.counts, np.full(len(sums), n_pivots, np.uint32), sums)

    def table_size(self) -> tuple[int, int]:
        """The entries and the bytes that they add to the hash table."""
        key_bytes = 4 * (self.items.lengths() + _HEADER) + _HEAD_BYTES
        return int(self.pivots.sum()), int(self.pivots @ key_bytes)


class AntiJoin(NamedTuple):
    """The join for one of some hash buckets."""

    first_pivot: int  # the pivots stand together in each candidate, from here on
    by_count: bool
    n_items: int
    bucket: int = 0
    n_buckets: int = 1

    def routes(self, candidates: Candidates) -> tuple[Int64s, Int64s]:
        """Pairs of a bucket and a candidate that falls in it, or has a key that does."""
        everywhere = self._replace(bucket=0, n_buckets=1)
        both = [_entries(candidates, everywhere, as_keys) for as_keys in (False, True)]
        rows, _, hashes = map(np.concatenate, zip(*both, strict=True))
        pairs = distinct(bucket_of(hashes, self.n_buckets).astype(int) << 32 | rows)
        return pairs >> 32, pairs & 2**32 - 1

    def survivors(
        self, read: Callable[[], Iterable[Candidates]], size: tuple[int, int] | None = None
    ) -> Iterator[Families]:
        """The candidates in this bucket that equal no key. `size` spares a pass to size the table.

        Hashes only find a key; then the whole itemset is compared. Most keys equal no candidate,
        and a Bloom filter of the candidates keeps those out of the table.
        """
        n_keys, most_bytes = size or np.sum([(0, 0), *(c.table_size() for c in read())], 0).tolist()
        cells = np.empty(min(most_bytes // 4 + 1, 2**32), np.uint32)
        cells[0] = 1
        bloom, heads = (np.zeros(1 << (n_keys // n).bit_length(), np.uint64) for n in (8, 4))
        table = _KeyTable(bloom, heads, cells, np.zeros(self.n_items + 1, np.int64))
        for candidates in read():
            _expect(bloom, _entries(candidates, self, False))
        for candidates in read():
            _insert(table, candidates, _entries(candidates, self, True))
        for candidates in read():
            entries = _entries(candidates, self, False)
            rows = entries.rows[: _probe(table, candidates, entries, self.by_count)]
            yield Families.plain(candidates.items.take(rows), candidates.counts[rows])


class _Entries(NamedTuple):
    """Entry e is candidate rows[e] less items[omitted[e]]; -1 omits nothing."""

    rows: Int64s
    omitted: Int64s
    hashes: UInt64s


class _KeyTable(NamedTuple):
    """Chains of keys. A head is the first key's cell, and above it a bit for each key's hash."""

    bloom: UInt64s
    heads: UInt64s
    cells: UInt32s  # cells[0] is their end
    marks: Int64s


def _entries(candidates: Candidates, join: AntiJoin, as_keys: bool) -> _Entries:
    size = 1 + (int(candidates.pivots.sum()) if as_keys else len(candidates.counts))
    out = _Entries(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.uint64))
    n = _list_entries(candidates, join, as_keys, out)
    return _Entries(out.rows[:n], out.omitted[:n], out.hashes[:n])


@kernel
def _add_up_hashes(lists: Lists, sums: UInt64s) -> None:
    for row in range(len(sums)):
        total = unsigned(0)
        for item in list_at(lists, row):
            total += mix(unsigned(item))
        sums[row] = total


@kernel
def _list_entries(candidates: Candidates, join: AntiJoin, as_keys: bool, out: _Entries) -> int:
    n = unsigned(0)
    for row, count in enumerate(candidates.counts):
        whole = candidates.sums[row] + unsigned(count * join.by_count)
        for pivot in range(signed(candidates.pivots[row]) if as_keys else 1):
            omitted = candidates.items.offsets[row] + join.first_pivot + pivot if as_keys else -1
            hashed = mix(
                whole - mix(unsigned(candidates.items.codes[omitted])) if as_keys else whole
            )
            out.rows[n], out.omitted[n], out.hashes[n] = row, omitted, hashed
            n += unsigned(bucket_of(hashed, join.n_buckets) == unsigned(join.bucket))
    return signed(n)


@inline
def _place(table: UInt64s, entries: _Entries, entry: int) -> int:
    """The entry's place in a table. Those of later entries are fetched meanwhile."""
    last = unsigned(len(table) - 1)
    prefetch(table, entries.hashes[min(entry + _AHEAD, len(entries.hashes) - 1)] & last)
    return entries.hashes[entry] & last


@inline
def _bit(hashed: np.uint64, shift: int) -> np.uint64:
    return unsigned(1) << (hashed >> unsigned(shift) & unsigned(63))


@inline
def _bloom_bits(hashed: np.uint64) -> np.uint64:
    """From the middle of the hash: its low bits choose the place, and its high ones the bucket."""
    return _bit(hashed, 28) | _bit(hashed, 34) | _bit(hashed, 40)


@inline
def _tag(hashed: np.uint64) -> np.uint64:
    return unsigned(1 << 32) << (hashed >> unsigned(46) & unsigned(31))


@kernel
def _expect(bloom: UInt64s, entries: _Entries) -> None:
    for entry, hashed in enumerate(entries.hashes):
        bloom[_place(bloom, entries, entry)] |= _bloom_bits(hashed)


@step
def _expected(bloom: UInt64s, entries: _Entries) -> _Entries:
    rows, omitted, hashes = entries
    n = 0
    for entry, hashed in enumerate(hashes):
        missing = _bloom_bits(hashed) & ~bloom[_place(bloom, entries, entry)]
        rows[n], omitted[n], hashes[n] = rows[entry], omitted[entry], hashed
        n += missing == 0
    return _Entries(rows[:n], omitted[:n], hashes[:n])


@kernel
def _insert(table: _KeyTable, candidates: Candidates, keys: _Entries) -> None:
    entries = _expected(table.bloom, keys)
    for entry, row in enumerate(entries.rows):
        at, hashed = _place(table.heads, entries, entry), entries.hashes[entry]
        items = list_at(candidates.items, row)
        key, count = table.cells[table.cells[0] :], candidates.counts[row]
        key[_NEXT], key[_HASH], key[_LENGTH] = (
            table.heads[at],
            hashed >> unsigned(24),
            len(items) - 1,
        )
        key[_COUNT_LOW], key[_COUNT_HIGH] = count, count >> 32
        for position, item in enumerate(items):
            key[_HEADER + position] = item
        key[_HEADER + entries.omitted[entry] - candidates.items.offsets[row]] = items[-1]
        table.heads[at] = table.heads[at] & ~_LOW | _tag(hashed) | table.cells[0]
        table.cells[0] += _HEADER + len(items) - 1


@kernel
def _probe(table: _KeyTable, candidates: Candidates, entries: _Entries, by_count: bool) -> int:
    """Move the rows that equal no key to the front of entries.rows, and return their number."""
    n = 0
    for entry, row in enumerate(entries.rows):
        head, hashed = table.heads[_place(table.heads, entries, entry)], entries.hashes[entry]
        _prefetch_key(table, entries, entry)
        at = signed(head & _LOW) if head & _tag(hashed) else 0
        while at:
            key = table.cells[at:]
            if (
                key[_HASH] == np.uint32(hashed >> unsigned(24))
                and (not by_count or _count_of(key) == candidates.counts[row])
                and _same_items(table.marks, key, candidates, row)
            ):
                break
            at = signed(key[_NEXT])
        entries.rows[n] = row
        n += at == 0
    return n


@inline
def _prefetch_key(table: _KeyTable, entries: _Entries, entry: int) -> None:
    """Prefetch the key of an entry a few places ahead, whose head is in the cache by now."""
    hashed = entries.hashes[min(entry + _AHEAD // 2, len(entries.hashes) - 1)]
    head = table.heads[hashed & unsigned(len(table.heads) - 1)]
    prefetch(table.cells, signed(head & _LOW) * (head & _tag(hashed) != 0))


@inline
def _count_of(key: UInt32s) -> int:
    return signed(key[_COUNT_HIGH]) << 32 | signed(key[_COUNT_LOW])


@step
def _same_items(marks: Int64s, key: UInt32s, candidates: Candidates, row: int) -> bool:
    """Neither is sorted, so mark one's items with a new stamp, which is kept in marks[-1]."""
    items = list_at(candidates.items, row)
    marks[-1] = stamp = marks[-1] + 1
    for item in items:
        marks[item] = stamp
    same = key[_LENGTH] == len(items)
    for item in key[_HEADER : _HEADER + key[_LENGTH]]:
        same &= marks[item] == stamp
    return same
