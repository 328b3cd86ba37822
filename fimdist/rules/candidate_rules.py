"""Candidate rules, level by level, as in Agrawal and Srikant's ap-genrules.

An itemset Z starts as the parent Z => {}. A child moves one more item to the consequent, a larger
one than is there already, so that each rule has one parent. Confidence only falls on the way down.

An itemset's hash is the sum of its items' hashes, so a child's follows from its parent's at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, Lists, list_at, runs
from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, UInt64s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import bucket_of, mix

# A task holds a few arrays with an entry for each candidate of a batch.
CANDIDATE_CODES = 1 << 17


class Subsets(NamedTuple):
    """Subset s is list rows[s] of some lists, without the item at position skips[s], if any."""

    rows: Int64s
    skips: UInt32s
    hashes: UInt64s

    def select(self, chosen: np.ndarray | slice) -> "Subsets":
        return Subsets(self.rows[chosen], self.skips[chosen], self.hashes[chosen])


def whole(lists: Lists) -> Subsets:
    hashes = np.empty(len(lists.offsets) - 1, np.uint64)
    _hash_lists(lists, hashes)
    return Subsets(np.arange(len(hashes)), lists.lengths().view(np.uint32), hashes)


def hash_buckets(subsets: Subsets, buckets: int) -> Int64s:
    return bucket_of(subsets.hashes, buckets).view(np.int64)


def child_antecedents(parents: CodedRules, bucket: int = 0, buckets: int = 1) -> Subsets:
    """The antecedents of the parents' children, as far as they lie in this bucket."""
    room = len(parents.antecedents.codes)
    out = Subsets(np.empty(room, np.int64), np.empty(room, np.uint32), np.empty(room, np.uint64))
    return out.select(slice(_list_children(parents, bucket, buckets, out)))


def children(
    parents: CodedRules, antecedents: Subsets, antecedent_counts: Int64s, item_counts: Int64s
) -> Iterator[CodedRules]:
    """Write out those children. `consequent_counts` is right for one-item consequents only."""
    kept = parents.antecedents.lengths()[antecedents.rows] - 1
    moved = parents.consequents.lengths()[antecedents.rows] + 1
    for run in runs(kept + moved, CANDIDATE_CODES):
        left, right = Lists.allocate(kept[run]), Lists.allocate(moved[run])
        _move_items(parents, antecedents.select(run), left.codes, right.codes)
        counts = parents.counts[antecedents.rows[run]]
        last = right.codes[right.offsets[1:] - 1]
        yield CodedRules(left, right, counts, antecedent_counts[run], item_counts[last])


@inline
def hash_itemset(codes: ConstUInt32s) -> np.uint64:
    total = np.uint64(0)
    for code in codes:
        total += mix(np.uint64(code))
    return total


@kernel
def _hash_lists(lists: Lists, out: UInt64s) -> None:
    for row in range(len(out)):
        out[row] = hash_itemset(list_at(lists, row))


@kernel
def _list_children(parents: CodedRules, bucket: int, buckets: int, out: Subsets) -> int:
    n = np.uint64(0)
    for row in range(len(parents.counts)):
        items, moved = list_at(parents.antecedents, row), list_at(parents.consequents, row)
        if len(items) > 1:
            total = hash_itemset(items)
            last = np.int64(moved[-1]) if len(moved) else -1
            for at, code in enumerate(items):
                rest = total - mix(np.uint64(code))
                out.rows[n], out.skips[n], out.hashes[n] = row, at, rest
                n += np.uint64((code > last) & (bucket_of(rest, buckets) == np.uint64(bucket)))
    return int(n)


@kernel
def _move_items(parents: CodedRules, subsets: Subsets, left: UInt32s, right: UInt32s) -> None:
    one = np.uint64(1)
    left_end = right_end = np.uint64(0)
    for child, row in enumerate(subsets.rows):
        items, skip = list_at(parents.antecedents, row), subsets.skips[child]
        for at in range(len(items) - 1):
            left[left_end] = items[np.uint64(at + (at >= skip))]
            left_end += one
        for code in list_at(parents.consequents, row):
            right[right_end] = code
            right_end += one
        right[right_end] = items[skip]
        right_end += one
