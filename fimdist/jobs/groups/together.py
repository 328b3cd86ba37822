"""Mining many small groups in one search, since a job costs a few milliseconds however small it is.

An item of one group and the same item of another become two items. No transaction then links two
groups, so the itemsets of all the transactions together are exactly those of the groups, closed and
maximal ones too. A search has one threshold, so only groups with the same least count share it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import Lists, concatenate, from_block, rows_in, runs, take, to_block
from fimdist.core.jit.arrays import Int64s
from fimdist.core.labels.encoding import encode
from fimdist.engines.families import Families
from fimdist.engines.search.state import NO_LIMIT
from fimdist.engines.tally import shapes_of
from fimdist.errors import RunError
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.encode.vocabulary import as_text
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.options import Query
from fimdist.runtime.run import Run
from fimdist.runtime.shuffle import sorted_by
from fimdist.sources.batch import Batch, HeldBatch
from fimdist.store.catalog import Catalog, positions
from fimdist.store.contents import Contents
from fimdist.store.parts import Mined

# The items of one search. With more, its labels and counts outgrow the processor's cache.
_MOST_ITEMS = 1 << 18
# With up to so many pairs of a group and a label for each item, counting them needs no hashing.
_PAIRS_PER_ITEM = 4
# A search's itemsets must fit in memory, to be sorted by group. If not, each group gets its own.
_BYTES_PER_ITEMSET = 200


def mine_together(
    query: Query,
    tally_only: bool,
    batch: Batch,
    about: dict[str, Any],
    new_run: Callable[[], AbstractContextManager[Run]],
) -> Iterator[tuple[int, Contents]]:
    """The itemsets of those of the batch's groups for which that works."""
    if query.top_k or query.include:  # Each group has its own k best, and its own included itemset.
        return
    numbers = to_numpy(batch.groups[0])
    numbers = numbers - (first := numbers.min())
    transactions = np.bincount(numbers, batch.weights).astype(np.int64)
    sizes, size_of = np.unique(transactions, return_inverse=True)
    thresholds = np.array(list(map(query.threshold, sizes.tolist())))[size_of]
    # From here on the groups, and their rows, stand in the order of their thresholds.
    groups = np.argsort(thresholds, kind="stable")
    rows, order = sorted_by(np.argsort(groups)[numbers], len(groups))
    batch = _with_sorted_labels(batch._replace(groups=()).take(order))
    items, (min_counts, starts) = np.diff(batch.offsets[rows]), np.unique(thresholds[groups], True)
    for min_count, (start, stop) in zip(
        min_counts.tolist(), pairwise([*starts, len(groups)]), strict=True
    ):
        for run in runs(items[start:stop], _MOST_ITEMS):
            if len(some := groups[start:stop][run]) == 1:
                continue
            own = batch.view(slice(rows[start + run.start], rows[start + run.stop]))
            joint = _Joint.of(own, items[start:stop][run], min_count, query.exclude)
            # If they find too much, each is mined alone, and the error names the one that does.
            with suppress(RunError), new_run() as inner:
                found = _mine(joint, transactions[some].tolist(), query, about, inner)
                if tally_only:
                    found = [contents._replace(parts=[]) for contents in found]
                yield from zip((first + some).tolist(), found, strict=True)


def _with_sorted_labels(batch: Batch) -> Batch:
    order = pc.array_sort_indices(batch.labels)
    codes = np.argsort(to_numpy(order)).astype(np.uint32).take(batch.items.codes)
    return batch._replace(items=Lists(batch.offsets, codes), labels=batch.labels.take(order))


class _Joint(NamedTuple):
    """Several groups as one database. Its items are the pairs of a group and a frequent label."""

    batch: Batch  # Its labels number the items from 0: by group, and then by ascending label.
    min_count: int
    labels: pa.Array  # of the items
    firsts: Int64s  # Group g has the items from firsts[g] up to firsts[g + 1].
    distinct_items: list[int]  # in each group, frequent or not
    largest_counts: list[int]

    @classmethod
    def of(cls, batch: Batch, items: Int64s, min_count: int, exclude: tuple) -> "_Joint":
        """Group g has the next items[g] items of the batch, whose labels ascend."""
        width, n = max(1, len(batch.labels)), len(items)
        codes: np.ndarray = np.repeat(np.arange(n) * width, items) + batch.items.codes
        weights = None if batch.weights.max() == 1 else batch.weights.repeat(batch.items.lengths())
        if n * width <= _PAIRS_PER_ITEM * len(codes):
            pairs = np.arange(n * width)
        else:
            codes, hashed, _ = encode(from_numpy(codes))
            pairs = to_numpy(hashed)
        counts = np.bincount(codes, weights, len(pairs)).astype(np.int64, copy=False)
        used = np.flatnonzero(counts)
        groups, labels = np.divmod(pairs[used], width)
        counts, largest = counts[used], np.zeros(n, np.int64)
        if exclude:
            counts *= ~np.isin(labels, positions(as_text(exclude), batch.labels))
        np.maximum.at(largest, groups, counts)
        frequent = np.flatnonzero(counts >= min_count)
        frequent = frequent[np.argsort(pairs[used[frequent]])]
        numbers = np.full(len(pairs), len(frequent), np.uint32)
        numbers[used[frequent]] = np.arange(len(frequent))
        codes = numbers.take(codes)
        lists = Lists(batch.offsets, codes).keep(codes < len(frequent))
        return cls(
            Batch(lists, batch.weights, from_numpy(np.arange(len(frequent)))),
            min_count,
            batch.labels.take(from_numpy(labels[frequent])),
            np.searchsorted(groups[frequent], np.arange(n + 1)),
            np.bincount(groups, minlength=n).tolist(),
            largest.tolist(),
        )


def _mine(
    joint: _Joint, transactions: list[int], query: Query, about: dict[str, Any], run: Run
) -> list[Contents]:
    most = min(query.max_itemsets or np.inf, run.task_bytes // _BYTES_PER_ITEMSET)
    limits: Any = {"min_support": None, "min_count": joint.min_count, "max_itemsets": most}
    encoded = encode_partitions([HeldBatch(joint.batch)], about, run)
    mined = mine_encoded(encoded, replace(query, exclude=(), **limits), run)
    families, offsets = _by_group(mined, joint.firsts, run)
    tallies, options = _tallies(families, offsets, query), query.as_record()
    found = []
    for group, (start, stop) in enumerate(pairwise(joint.firsts.tolist())):
        summary = mined.summary._replace(
            transactions=transactions[group],
            distinct_items=joint.distinct_items[group],
            frequent_items=stop - start,
            largest_item_count=joint.largest_counts[group],
            by_length=tallies[group],
        )
        decoder = mined.catalog.decoder._replace(codes=np.arange(stop - start, dtype=np.uint32))
        labels = pa.concat_arrays([joint.labels[start:stop]])  # A view would be pickled whole.
        catalog = Catalog(
            labels, mined.catalog.item_counts[start:stop], transactions[group], decoder
        )
        block = tuple(to_block(rows_in(families, slice(offsets[group], offsets[group + 1]))))
        parts: list = [[block]] if tallies[group] else []
        found.append(Contents("itemsets", options, summary, catalog, tallies[group], parts))
    return found


def _by_group(mined: Mined, firsts: Int64s, run: Run) -> tuple[Families, Int64s]:
    """The families sorted by group, each item as its code there; and the groups' offsets."""
    nothing = Families.plain(Lists.allocate(firsts[:0]), firsts[:0])
    blocks = run.storage.read(mined.parts)  # type: ignore[arg-type]
    families = concatenate([nothing, *(from_block(Families, block) for block in blocks)])
    (offsets, items), codes = families.items, mined.catalog.decoder.codes
    groups = np.searchsorted(firsts, codes, "right") - 1
    own_codes = (codes - firsts[groups]).astype(np.uint32)
    bounds, order = sorted_by(groups[items[offsets[:-1]]], len(firsts) - 1)
    return take(families._replace(items=Lists(offsets, own_codes.take(items))), order), bounds


def _tallies(families: Families, offsets: Int64s, query: Query) -> list[dict[int, int]]:
    """For each group, how many itemsets of each length its families hold."""
    shapes, shape_of = shapes_of(families)
    n = len(offsets) - 1
    members = np.zeros((len(shapes), max(map(sum, shapes), default=0) + 1), np.int64)
    for row, (core, optional) in zip(members, shapes, strict=True):
        longest = min(core + optional, query.max_length or NO_LIMIT)
        for length in range(max(core, query.min_length), longest + 1):
            row[length] = math.comb(optional, length - core)
    cells = np.repeat(np.arange(n) * len(shapes), np.diff(offsets)) + shape_of
    table = np.bincount(cells, minlength=n * len(shapes)).reshape(n, len(shapes)) @ members
    return [{length: count for length, count in enumerate(row) if count} for row in table.tolist()]
