"""Candidate rules, level by level, as in Agrawal and Srikant's ap-genrules.

An itemset Z starts as the parent Z => {}. A child moves one more item to the consequent, a larger
one than is there already, so that each rule has one parent. Confidence only falls on the way down.

An itemset's hash is the sum of its items' hashes, so a child's follows from its parent's at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.arrow import pooled
from fimdist.core.coded import CodedRules, Lists, ListsBuffer, list_at
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Int64s, UInt32s, UInt64s, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.hashing import bucket_of, mix
from fimdist.core.jit.runs import copy_run
from fimdist.core.jit.vectors import SLACK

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


def with_slack(lists: Lists) -> Lists:
    """A copy that a vector can be loaded from at any code, or just after the last."""
    codes = pooled(len(lists.codes) + 1 + SLACK, np.uint32)
    codes[: len(lists.codes)] = lists.codes
    return Lists(lists.offsets, codes)


def child_antecedents(parents: CodedRules, bucket: int = 0, buckets: int = 1) -> Subsets:
    """The antecedents of the parents' children, as far as they lie in this bucket."""
    room = len(parents.antecedents.codes)
    out = Subsets(pooled(room, np.int64), pooled(room, np.uint32), pooled(room, np.uint64))
    return out.select(slice(_list_children(parents, bucket, buckets, out)))


class _Children(NamedTuple):
    antecedents: ListsBuffer
    consequents: ListsBuffer
    counts: Int64s
    antecedent_counts: Int64s
    consequent_counts: Int64s


def confident_children(
    parents: CodedRules,
    antecedents: Subsets,
    antecedent_counts: Int64s,
    min_confidence: float,
    item_counts: Int64s,
    max_codes: int,
) -> Iterator[CodedRules]:
    """Write out those of the children that are confident, in batches of up to `max_codes`.

    `consequent_counts` is right for one-item consequents only.
    """
    parents = parents._replace(antecedents=with_slack(parents.antecedents))
    chosen = pooled(len(antecedent_counts), np.int64)
    start = 0
    while start < len(chosen):
        start, n, kept, moved = _choose(
            parents, antecedents.rows, antecedent_counts, min_confidence, max_codes, start, chosen
        )
        left, right = ListsBuffer.allocate(n, kept + SLACK), ListsBuffer.allocate(n, moved)
        out = _Children(left, right, *(np.empty(n, np.int64) for _ in range(3)))
        _move_items(parents, antecedents, antecedent_counts, item_counts, chosen[:n], out)
        left.codes.resize(kept, refcheck=False)  # A spill would copy a slice.
        yield CodedRules(Lists(*left), Lists(*right), *out[2:])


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
    """The codes' own hashes come first, from a loop that is vectorised. The children's replace
    them, and never overtake the one that is read.
    """
    (offsets, codes), hashes, n = parents.antecedents, out.hashes, unsigned(0)
    for at in range(len(codes)):
        hashes[at] = mix(unsigned(codes[at]))
    for row in range(unsigned(len(parents.counts))):
        start, end = unsigned(offsets[row]), unsigned(offsets[row + unsigned(1)])
        if end - start > 1:
            total, least = unsigned(0), unsigned(0)
            for cell in range(start, end):
                total += hashes[cell]
            if _length(parents.consequents, row):
                least += list_at(parents.consequents, row)[-1]
            for cell in range(start, end):
                rest = total - hashes[cell]
                out.rows[n], out.skips[n], hashes[n] = row, cell - start, rest
                is_here = bucket_of(rest, buckets) == unsigned(bucket)
                n += unsigned((codes[cell] >= least) & is_here)
    return int(n)


@kernel
def _choose(
    parents: CodedRules,
    rows: ConstInt64s,
    antecedent_counts: ConstInt64s,
    min_confidence: float,
    max_codes: int,
    start: int,
    chosen: Int64s,
) -> tuple[int, int, int, int]:
    """List the next batch's children. Returns where it stopped, their number, and the codes on
    each of their sides.
    """
    n = kept = moved = 0
    for child in range(start, len(rows)):
        row = unsigned(rows[unsigned(child)])
        left, right = _length(parents.antecedents, row) - 1, _length(parents.consequents, row) + 1
        if kept + moved + left + right > max_codes and n:
            return child, n, kept, moved
        is_confident = parents.counts[row] / antecedent_counts[unsigned(child)] >= min_confidence
        chosen[unsigned(n)] = child
        n, kept, moved = n + is_confident, kept + left * is_confident, moved + right * is_confident
    return len(rows), n, kept, moved


@kernel
def _move_items(
    parents: CodedRules,
    subsets: Subsets,
    antecedent_counts: ConstInt64s,
    item_counts: ConstInt64s,
    chosen: ConstInt64s,
    out: _Children,
) -> None:
    (offsets, codes), left, right = parents.antecedents, out.antecedents, out.consequents
    kept = moved = left.offsets[0] = right.offsets[0] = 0
    for at, number in enumerate(chosen):
        child = unsigned(number)
        row, skip = unsigned(subsets.rows[child]), subsets.skips[child]
        start, length = offsets[row], _length(parents.antecedents, row) - 1
        copy_run(codes, start, skip, left.codes, kept)
        copy_run(codes, start + skip + 1, length - skip, left.codes, kept + skip)
        if _length(parents.consequents, row):
            for code in list_at(parents.consequents, int(subsets.rows[child])):
                right.codes[moved], moved = code, moved + 1
        item = right.codes[unsigned(moved)] = codes[unsigned(start + skip)]
        kept, moved = kept + length, moved + 1
        left.offsets[unsigned(at + 1)], right.offsets[unsigned(at + 1)] = kept, moved
        out.counts[at], out.antecedent_counts[at] = parents.counts[row], antecedent_counts[child]
        out.consequent_counts[at] = item_counts[item]


@inline
def _length(lists: Lists, row: int) -> int:
    return lists.offsets[row + unsigned(1)] - lists.offsets[row]
