"""Mining many small groups in one search, since a job costs a few milliseconds however small it is.

An item of one group and the same item of another become two items. No transaction then links two
groups, so the itemsets of all the transactions together are exactly those of the groups, closed and
maximal ones too. A search has one threshold, so only groups with the same least count share it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import Lists, concatenate, from_block, rows_in, runs, take, to_block
from fimdist.core.jit.arrays import Int64s
from fimdist.core.labels.encoding import encode
from fimdist.engines.families import Families
from fimdist.engines.tally import members_by_length, shapes_of
from fimdist.errors import RunError
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import LabelCounter, as_text
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.jobs.mine.job import goal_of
from fimdist.options import Query
from fimdist.runtime.run import Run
from fimdist.runtime.shuffle import sorted_by
from fimdist.sources.batch import Batch, HeldBatch
from fimdist.store.catalog import Catalog, positions
from fimdist.store.contents import Contents
from fimdist.store.parts import Mined

# The items of one search. With more, its labels and counts outgrow the processor's cache.
_MOST_ITEMS = 1 << 18
# Its itemsets must fit in memory, to be sorted by group. Beside more, a job for each is cheap.
_BYTES_PER_ITEMSET = 200


def mine_together(
    query: Query,
    tally_only: bool,
    batch: Batch,
    about: dict[str, Any],
    new_run: Callable[[], AbstractContextManager[Run]],
) -> Iterator[tuple[int, Contents]]:
    """The itemsets of those groups for which that works. The batch is sorted by group number."""
    if query.top_k or query.include:  # Each group has its own k best, and its own included itemset.
        return
    batch = _with_sorted_labels(batch)
    numbers = to_numpy(batch.groups[0])
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    bounds, transactions = np.append(starts, len(numbers)), np.add.reduceat(batch.weights, starts)
    sizes, of_group = np.unique(transactions, return_inverse=True)
    thresholds = np.array(list(map(query.threshold, sizes.tolist())))[of_group]
    items = np.diff(batch.offsets[bounds])
    for min_count in np.unique(thresholds).tolist():
        alike = np.flatnonzero(thresholds == min_count)
        for some in (alike[run] for run in runs(items[alike], _MOST_ITEMS)):
            if len(some) == 1:
                continue
            rows = np.concatenate([np.arange(bounds[at], bounds[at + 1]) for at in some])
            own = batch._replace(groups=()).take(rows)
            # If they find too much, each is mined alone, and the error names the one that does.
            with suppress(RunError), new_run() as run:
                found = _mine(query, min_count, own, items[some], transactions[some], about, run)
                if tally_only:
                    found = [contents._replace(parts=[]) for contents in found]
                yield from zip(numbers[starts[some]].tolist(), found, strict=True)


def _with_sorted_labels(batch: Batch) -> Batch:
    order = pc.array_sort_indices(batch.labels)
    codes = np.argsort(to_numpy(order)).astype(np.uint32).take(batch.items.codes)
    return batch._replace(items=Lists(batch.offsets, codes), labels=batch.labels.take(order))


def _mine(
    query: Query,
    min_count: int,
    batch: Batch,
    items: Int64s,
    transactions: Int64s,
    about: dict[str, Any],
    run: Run,
) -> list[Contents]:
    """Group g has the next items[g] items of the batch. Its label l becomes g * width + l."""
    width, n = max(1, len(batch.labels)), len(items)
    firsts = np.arange(n + 1) * width
    codes, labels, _ = encode(from_numpy(np.repeat(firsts[:-1], items) + batch.items.codes))
    apart = batch._replace(items=Lists(batch.offsets, codes), labels=labels.cast(pa.int64()))
    encoded = encode_partitions([HeldBatch(apart)], about, run)
    excluded = positions(as_text(query.exclude), batch.labels) if query.exclude else firsts[:0]
    excluded = np.add.outer(firsts[:-1], excluded[excluded >= 0]).ravel()
    distinct_items, largest_counts = _item_figures(encoded, excluded, width, n, run)
    most = min(query.max_itemsets or np.inf, run.task_bytes // _BYTES_PER_ITEMSET)
    thresholds: Any = {"min_support": None, "min_count": min_count, "max_itemsets": most}
    mined = mine_encoded(encoded, replace(query, exclude=excluded.tolist(), **thresholds), run)

    frequent = to_numpy(mined.catalog.labels.cast(pa.int64()))
    bounds = np.searchsorted(frequent, firsts)
    names = batch.labels.take(from_numpy(frequent % width))
    families, offsets = _by_group(mined, frequent // width, bounds, run)
    tallies, options = _tallies(families, offsets, query), query.as_record()
    found = []
    for group, (start, stop) in enumerate(pairwise(bounds.tolist())):
        summary = mined.summary._replace(
            transactions=int(transactions[group]),
            distinct_items=distinct_items[group],
            frequent_items=stop - start,
            largest_item_count=largest_counts[group],
            repeated_items=0,
            by_length=tallies[group],
        )
        decoder = mined.catalog.decoder._replace(codes=np.arange(stop - start, dtype=np.uint32))
        own = pa.concat_arrays([names[start:stop]])  # a copy, since a view would be pickled whole
        catalog = Catalog(own, mined.catalog.item_counts[start:stop], summary.transactions, decoder)
        block = tuple(to_block(rows_in(families, slice(offsets[group], offsets[group + 1]))))
        parts: list = [[block]] if tallies[group] else []
        found.append(Contents("itemsets", options, summary, catalog, tallies[group], parts))
    return found


def _item_figures(
    encoded: EncodedTransactions, excluded: Int64s, width: int, n: int, run: Run
) -> tuple[list[int], list[int]]:
    """For each group, the number of its distinct items and the largest count of one."""
    counter = LabelCounter(run.task_bytes)
    for block in run.storage.read(encoded.label_counts):
        counter.add(*block)
    labels, counts = counter.totals()
    pairs, largest = to_numpy(labels.cast(pa.int64())), np.zeros(n, np.int64)
    np.maximum.at(largest, pairs // width, counts * ~np.isin(pairs, excluded))
    return np.bincount(pairs // width, minlength=n).tolist(), largest.tolist()


def _by_group(mined: Mined, group_of: Int64s, firsts: Int64s, run: Run) -> tuple[Families, Int64s]:
    """The families sorted by group, each item as its code there; and the groups' offsets."""
    nothing = Families.plain(Lists.allocate(firsts[:0]), firsts[:0])
    blocks = run.storage.read(mined.parts)  # type: ignore[arg-type]
    families = concatenate([nothing, *(from_block(Families, block) for block in blocks)])
    (offsets, items), codes = families.items, mined.catalog.decoder.codes
    groups = group_of[codes]
    own_codes = (codes - firsts[groups]).astype(np.uint32)
    bounds, order = sorted_by(groups[items[offsets[:-1]]], len(firsts) - 1)
    return take(families._replace(items=Lists(offsets, own_codes.take(items))), order), bounds


def _tallies(families: Families, offsets: Int64s, query: Query) -> list[dict[int, int]]:
    """For each group, how many itemsets of each length its families hold."""
    shapes, shape_of = shapes_of(families)
    goal, n = goal_of(query, 1, False), len(offsets) - 1
    members = np.zeros((len(shapes), max(map(sum, shapes), default=0) + 1), np.int64)
    for row, (core, optional) in zip(members, shapes, strict=True):
        one = np.eye(optional + 1, 1, -optional, np.int64)
        for length, count in members_by_length(goal, one, core).items():
            row[length] = count
    cells = np.repeat(np.arange(n) * len(shapes), np.diff(offsets)) + shape_of
    table = np.bincount(cells, minlength=n * len(shapes)).reshape(n, len(shapes)) @ members
    return [{length: count for length, count in enumerate(row) if count} for row in table.tolist()]
